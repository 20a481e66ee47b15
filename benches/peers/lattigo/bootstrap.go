package main

import (
	"bufio"
	"math"
	"runtime"

	"github.com/tuneinsight/lattigo/v6/circuits/ckks/bootstrapping"
	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/schemes/ckks"
)

// bootstrap reads two rows, as the real and the imaginary parts of all slots, and times their bootstrap.
// The command's chain is the one that is left afterwards. Its special primes serve the bootstrap too.
func bootstrap(c client, input *bufio.Reader) func(string) run {
	_, slots, parts := readOperand(input)
	want := make([]complex128, slots)
	for slot := range want {
		want[slot] = complex(parts[slot], parts[slots+slot])
	}
	literal := bootstrapping.ParametersLiteral{LogP: argument[[]int](4), Xs: c.params.Xs()}
	params := must(bootstrapping.NewParametersFromLiteral(c.params, literal))
	keys, _, err := params.GenEvaluationKeys(c.secret)
	check(err)
	// What making the keys has left behind would otherwise double the process's memory.
	runtime.GC()
	evaluator := must(bootstrapping.NewEvaluator(params, keys))
	plain := ckks.NewPlaintext(c.params, 0)
	check(c.encoder.Encode(want, plain))

	return func(string) run {
		value := must(rlwe.NewEncryptor(c.params, c.secret).EncryptNew(plain))
		runtime.GC()
		seconds := meanSeconds(1, func() { value = must(evaluator.Bootstrap(value)) })
		got := make([]complex128, slots)
		check(c.encoder.Decode(rlwe.NewDecryptor(c.params, c.secret).DecryptNew(value), got))
		var largest float64
		for slot := range want {
			difference := got[slot] - want[slot]
			largest = max(largest, math.Abs(real(difference)), math.Abs(imag(difference)))
		}
		return run{Seconds: seconds, Error: largest, Keys: keys.BinarySize(), Ring: ringOf(params.BootstrappingParameters)}
	}
}
