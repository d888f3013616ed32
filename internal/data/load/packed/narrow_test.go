package packed

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"localsgd/internal/data/source/raw"
)

// The fingerprint of the data, which checkpoints store, is made of widened rows.
func TestNarrowRowsWidenToThePlainOnes(t *testing.T) {
	const features = 300
	draws, seen := rand.New(rand.NewPCG(1, 2)), map[uint8]int{}
	var scratch []byte
	hashers := map[int]*Hasher{32: {Bits: 32}, 64: {Bits: 64}}
	for trial := range 600 {
		top, density, bits := []int{1, 255, 300}[trial%3], draws.Float64()*draws.Float64(), 32<<(trial%2)
		var index []uint32
		var values []float64
		for feature := draws.IntN(features); feature < features; feature++ {
			if draws.Float64() < density {
				index, values = append(index, uint32(feature)), append(values, float64(1+draws.IntN(top)))
			}
		}
		put := func(h Header) Row {
			r := Put(make([]byte, h.Size()), &h, index, values)
			if h.HasOffset {
				*r.Offset() = 2.5
			}
			return r
		}
		h := Header{Label: 1, Weight: 2, HasOffset: trial%5 == 0}
		h.Shape(index, bits)
		plain := put(h)
		h.Narrow(index, values)
		narrow := put(h)
		seen[h.ValueBytes]++
		if narrow.Size() > plain.Size() || !bytes.Equal(narrow.Widened(bits, &scratch).Bytes(), plain.Bytes()) {
			t.Fatalf("%v at %v was staged as %+v", values, index, h)
		}
		got, _ := hashers[bits].Hash(narrow, int64(trial))
		if want, _ := hashers[bits].Hash(plain, int64(trial)); got != want {
			t.Fatalf("%v at %v has the hash %x when narrow, and otherwise %x", values, index, got, want)
		}
		for _, sparse := range []bool{false, true} {
			var got, want raw.Row
			narrow.Unpack(&got, features, sparse)
			plain.Unpack(&want, features, sparse)
			if feature := draws.IntN(features); !reflect.DeepEqual(got, want) || narrow.Value(feature) != plain.Value(feature) {
				t.Fatalf("unpacked %v, want %v", got, want)
			}
		}
	}
	if seen[0] == 0 || seen[1] == 0 || seen[4] == 0 {
		t.Errorf("not every form was tried: %v", seen)
	}
}

func TestHolding(t *testing.T) {
	for value, want := range map[float64]Numbers{
		0: Ones, 1: Ones, 2: Bytes, 255: Bytes, 256: Int16s, -1: Int16s, 32767: Int16s, -32768: Int16s,
		32768: AnyNumbers, -32769: AnyNumbers, 65537: AnyNumbers, 1 << 32: AnyNumbers, 0.5: AnyNumbers, 1 + 1e-15: AnyNumbers,
		1e-300: AnyNumbers, math.Inf(1): AnyNumbers,
	} {
		if got := Holding([]float64{1, value, 0}); got != want {
			t.Errorf("%v: got set %d, want %d", value, got, want)
		}
	}
}
