// Command lattigo times Lattigo's CKKS, in the exchange that src/peer.rs describes.
//
// Its arguments are a job, log2 N, the widths of the chain's primes and of the special primes.
// The jobs are "primitives", "product", "layer" and "bootstrap", each in the file of that name.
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

	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/schemes/ckks"
)

// A run is one answer. Sizes are in bytes.
type run struct {
	Seconds float64 `json:"seconds"`
	Error   float64 `json:"error"`
	Keys    int     `json:"keys"`
	Traffic int     `json:"traffic"`
	Ring    [2]int  `json:"ring"`
}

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

// ringOf gives N and the bits of all moduli.
func ringOf(params ckks.Parameters) [2]int {
	return [2]int{params.N(), int(math.Round(params.LogQP()))}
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

func (c client) largestError(result *rlwe.Ciphertext, want []float64) (largest float64) {
	got := make([]float64, len(want))
	check(c.encoder.Decode(rlwe.NewDecryptor(c.params, c.secret).DecryptNew(result), got))
	for slot := range want {
		largest = max(largest, math.Abs(got[slot]-want[slot]))
	}
	return largest
}

func readOperand(input *bufio.Reader) (rows, columns int, values []float64) {
	must(fmt.Fscanln(input, &rows, &columns))
	values = make([]float64, rows*columns)
	check(binary.Read(input, binary.NativeEndian, values))
	return rows, columns, values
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
	jobs := map[string]func(client, *bufio.Reader) func(string) run{"primitives": primitives, "product": product, "layer": layer, "bootstrap": bootstrap}
	job := jobs[os.Args[1]](c, input)
	fmt.Println("ready")
	for requests := bufio.NewScanner(input); requests.Scan(); {
		answer := job(requests.Text())
		if answer.Ring[0] == 0 {
			answer.Ring = ringOf(params)
		}
		check(json.NewEncoder(os.Stdout).Encode(answer))
	}
}
