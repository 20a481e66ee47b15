package main

import (
	"bufio"
	"math"
	"runtime"

	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/ring"
	"github.com/tuneinsight/lattigo/v6/schemes/ckks"
)

const (
	inputScale  = 1 << 25
	weightScale = 1 << 22
	// An input stays in cache while it is added to this many outputs.
	outputsAtOnce = 4
)

// layer reads x with N rows and w, and times x @ w with one ciphertext for each column of x. Its
// values are in the coefficients and it has one prime, so the product is a loop over the ring
// package's multiply-add. That is several times faster than the same through an evaluator.
func layer(c client, input *bufio.Reader) func(string) run {
	rows, inner, x := readOperand(input)
	_, outputs, w := readOperand(input)
	_, _, want := readOperand(input)
	column := func(matrix []float64, index int) []float64 {
		values := make([]float64, rows)
		for row := range values {
			values[row] = matrix[row*(len(matrix)/rows)+index]
		}
		return values
	}

	inputs, results := make([]*rlwe.Ciphertext, inner), make([]*rlwe.Ciphertext, outputs)
	for index := range inputs {
		plain := ckks.NewPlaintext(c.params, 0)
		plain.IsBatched, plain.Scale = false, rlwe.NewScale(inputScale)
		check(c.encoder.Encode(column(x, index), plain))
		inputs[index] = must(rlwe.NewEncryptor(c.params, c.secret).EncryptNew(plain))
	}
	prime, weights := c.params.RingQ().SubRings[0], make([]uint64, len(w))
	for at, weight := range w {
		residue := uint64(int64(math.Round(weight*weightScale))+int64(prime.Modulus)) % prime.Modulus
		weights[at] = ring.MForm(residue, prime.Modulus, prime.BRedConstant)
	}

	multiply := func() {
		for first := 0; first < outputs; first += outputsAtOnce {
			sums := results[first:min(first+outputsAtOnce, outputs)]
			for term, factor := range inputs {
				for at, sum := range sums {
					for half := range 2 {
						weight := weights[term*outputs+first+at]
						prime.MulScalarMontgomeryThenAdd(factor.Value[half].Coeffs[0], weight, sum.Value[half].Coeffs[0])
					}
				}
			}
		}
	}
	return func(string) run {
		for index := range results {
			results[index] = ckks.NewCiphertext(c.params, 1, 0)
			*results[index].MetaData = *inputs[0].MetaData
			results[index].Scale = rlwe.NewScale(inputScale * weightScale)
		}
		runtime.GC()
		answer := run{Seconds: meanSeconds(1, multiply), Traffic: (inner + outputs) * inputs[0].BinarySize()}
		for index, result := range results {
			answer.Error = max(answer.Error, c.largestError(result, column(want, index)))
		}
		return answer
	}
}
