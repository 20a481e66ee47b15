package main

import (
	"bufio"
	"math"
	"slices"

	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/schemes/ckks"
)

// primitives answers the requests "ntt", "rotate" and "multiply".
func primitives(c client, _ *bufio.Reader) func(string) run {
	values, squares := make([]float64, c.params.MaxSlots()), make([]float64, c.params.MaxSlots())
	for slot := range values {
		values[slot] = math.Sin(float64(slot))
		squares[slot] = values[slot] * values[slot]
	}
	rotation := c.generator.GenGaloisKeyNew(c.params.GaloisElement(1), c.secret)
	keys := rlwe.NewMemEvaluationKeySet(c.generator.GenRelinearizationKeyNew(c.secret), rotation)
	evaluator, left, right := ckks.NewEvaluator(c.params, keys), c.encrypt(values), c.encrypt(values)
	result, limb := left.CopyNew(), slices.Clone(left.Value[0].Coeffs[0])
	return func(request string) run {
		switch request {
		case "rotate":
			seconds := meanSeconds(10, func() { check(evaluator.Rotate(left, 1, result)) })
			want := slices.Concat(values[1:], values[:1])
			return run{Seconds: seconds, Error: c.largestError(result, want), Keys: rotation.BinarySize()}
		case "multiply":
			seconds := meanSeconds(10, func() { check(evaluator.MulRelin(left, right, result)) })
			return run{Seconds: seconds, Error: c.largestError(result, squares), Keys: keys.RelinearizationKey.BinarySize()}
		}
		prime := c.params.RingQ().SubRings[0]
		seconds := meanSeconds(200, func() { prime.NTT(limb, limb) })
		meanSeconds(200, func() { prime.INTT(limb, limb) })
		if !slices.Equal(limb, left.Value[0].Coeffs[0]) {
			return run{Seconds: seconds, Error: 1}
		}
		return run{Seconds: seconds}
	}
}
