// Command lattigo times Lattigo's CKKS, in the exchange that src/peer.rs describes.
//
// Its arguments are a job, log2 N, the widths of the chain's primes and of the special primes.
// The job "primitives" answers the requests "ntt", "rotate" and "multiply". The job "product"
// reads a row x and a matrix w, and times x @ w by the double-hoisted transform.
package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"math/bits"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tuneinsight/lattigo/v6/circuits/ckks/lintrans"
	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/ring"
	"github.com/tuneinsight/lattigo/v6/schemes/ckks"
)

const tolerance = 1e-3

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func argument[T any](index int) (value T) {
	check(json.Unmarshal([]byte(os.Args[index]), &value))
	return value
}

// meanSeconds runs work this many times.
func meanSeconds(times int, work func()) float64 {
	start := time.Now()
	for range times {
		work()
	}
	return time.Since(start).Seconds() / float64(times)
}

type client struct {
	params    ckks.Parameters
	generator *rlwe.KeyGenerator
	secret    *rlwe.SecretKey
	encoder   *ckks.Encoder
}

// encrypt fills a power of two of slots.
func (c client) encrypt(values []float64) *rlwe.Ciphertext {
	plain := ckks.NewPlaintext(c.params, c.params.MaxLevel())
	plain.LogDimensions.Cols = bits.Len(uint(len(values) - 1))
	check(c.encoder.Encode(values, plain))
	return must(rlwe.NewEncryptor(c.params, c.secret).EncryptNew(plain))
}

func (c client) verify(result *rlwe.Ciphertext, want []float64) {
	got := make([]float64, len(want))
	check(c.encoder.Decode(rlwe.NewDecryptor(c.params, c.secret).DecryptNew(result), got))
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance }) {
		log.Fatal("Lattigo's answer is wrong")
	}
}

func primitives(c client) func(string) float64 {
	values, squares := make([]float64, c.params.MaxSlots()), make([]float64, c.params.MaxSlots())
	for slot := range values {
		values[slot] = math.Sin(float64(slot))
		squares[slot] = values[slot] * values[slot]
	}
	rotation := c.generator.GenGaloisKeyNew(c.params.GaloisElement(1), c.secret)
	keys := rlwe.NewMemEvaluationKeySet(c.generator.GenRelinearizationKeyNew(c.secret), rotation)
	evaluator, left, right := ckks.NewEvaluator(c.params, keys), c.encrypt(values), c.encrypt(values)
	result, limb := left.CopyNew(), slices.Clone(left.Value[0].Coeffs[0])
	return func(request string) (seconds float64) {
		switch request {
		case "ntt":
			seconds = meanSeconds(200, func() { c.params.RingQ().SubRings[0].NTT(limb, limb) })
		case "rotate":
			seconds = meanSeconds(10, func() { check(evaluator.Rotate(left, 1, result)) })
			c.verify(result, slices.Concat(values[1:], values[:1]))
		case "multiply":
			seconds = meanSeconds(10, func() { check(evaluator.MulRelin(left, right, result)) })
			c.verify(result, squares)
		}
		return seconds
	}
}

func readOperand(input *bufio.Reader) (rows, columns int, values []float64) {
	must(fmt.Fscanln(input, &rows, &columns))
	values = make([]float64, rows*columns)
	check(binary.Read(input, binary.NativeEndian, values))
	return rows, columns, values
}

func product(c client, input *bufio.Reader) func(string) float64 {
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
	var fastest func(string) float64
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
		run := func(request string) float64 {
			if request == "key bytes" {
				return float64(len(keys) * keys[0].BinarySize())
			}
			runtime.GC()
			seconds := meanSeconds(1, func() { check(evaluator.Evaluate(secret, transform, result)) })
			c.verify(result, want)
			return seconds
		}
		if seconds := min(run(""), run(""), run("")); seconds < least {
			fastest, least = run, seconds
		}
	}
	return fastest
}

func main() {
	runtime.GOMAXPROCS(1)
	literal := ckks.ParametersLiteral{LogN: argument[int](2), LogQ: argument[[]int](3), LogP: argument[[]int](4)}
	literal.LogDefaultScale = literal.LogQ[len(literal.LogQ)-1]
	params := must(ckks.NewParametersFromLiteral(literal))
	generator := rlwe.NewKeyGenerator(params)
	c := client{params, generator, generator.GenSecretKeyNew(), ckks.NewEncoder(params)}

	build, _ := debug.ReadBuildInfo()
	isLattigo := func(module *debug.Module) bool { return module.Path == "github.com/tuneinsight/lattigo/v6" }
	fmt.Println("Lattigo", build.Deps[slices.IndexFunc(build.Deps, isLattigo)].Version)

	input := bufio.NewReader(os.Stdin)
	var run func(string) float64
	if os.Args[1] == "product" {
		run = product(c, input)
	} else {
		run = primitives(c)
	}
	for requests := bufio.NewScanner(input); requests.Scan(); {
		fmt.Println(run(requests.Text()))
	}
}
