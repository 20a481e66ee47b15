package main

import (
	"bufio"
	"math"
	"math/bits"
	"runtime"

	"github.com/tuneinsight/lattigo/v6/circuits/ckks/lintrans"
	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/ring"
	"github.com/tuneinsight/lattigo/v6/schemes/ckks"
)

// product reads a row x and a matrix w, and times x @ w by the double-hoisted transform.
func product(c client, input *bufio.Reader) func(string) run {
	_, _, x := readOperand(input)
	inner, outputs, w := readOperand(input)
	period := 1 << bits.Len(uint(inner-1))
	slots := max(period, 1<<bits.Len(uint(outputs-1)))
	repeated, want := make([]float64, slots), make([]float64, slots)
	for first := 0; first < slots; first += period {
		copy(repeated[first:], x)
	}
	diagonals := lintrans.Diagonals[float64]{}
	for offset := range period {
		diagonals[offset] = make([]float64, slots)
		for output := range outputs {
			if row := (output + offset) % period; row < inner {
				diagonals[offset][output] = w[row*outputs+output]
				want[output] += x[row] * w[row*outputs+output]
			}
		}
	}
	secret, level := c.encrypt(repeated), c.params.MaxLevel()

	// Lattigo leaves the ratio of baby steps to giant steps to its user, so take the fastest.
	var fastest func(string) run
	least := math.Inf(1)
	for ratio := range 4 {
		transform := lintrans.NewTransformation(c.params, lintrans.Parameters{
			DiagonalsIndexList:        diagonals.DiagonalsIndexList(),
			LevelQ:                    level,
			LevelP:                    c.params.MaxLevelP(),
			Scale:                     rlwe.NewScale(c.params.Q()[level]),
			LogDimensions:             ring.Dimensions{Cols: secret.LogDimensions.Cols},
			LogBabyStepGiantStepRatio: ratio,
		})
		check(lintrans.Encode(c.encoder, diagonals, transform))
		keys := c.generator.GenGaloisKeysNew(transform.GaloisElements(c.params), c.secret)
		evaluator := lintrans.NewEvaluator(ckks.NewEvaluator(c.params, rlwe.NewMemEvaluationKeySet(nil, keys...)))
		result := secret.CopyNew()
		once := func(string) run {
			runtime.GC()
			seconds := meanSeconds(1, func() { check(evaluator.Evaluate(secret, transform, result)) })
			// A rescaled result is smaller to send, and the peer is not charged for making it.
			reply := result.CopyNew()
			check(ckks.NewEvaluator(c.params, nil).Rescale(result, reply))
			return run{
				Seconds: seconds,
				Error:   c.largestError(reply, want),
				Keys:    len(keys) * keys[0].BinarySize(),
				Traffic: secret.BinarySize() + reply.BinarySize(),
			}
		}
		if seconds := min(once("").Seconds, once("").Seconds, once("").Seconds); seconds < least {
			fastest, least = once, seconds
		}
	}
	return fastest
}
