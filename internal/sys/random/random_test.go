package random

import (
	"math"
	"testing"
)

// These are the first outputs of Vigna's splitmix64.c from the seed 1234567.
func TestStreamIsSplitMix64(t *testing.T) {
	s := Stream(1234567)
	for i, want := range []uint64{6457827717110365317, 3203168211198807973, 9817491932198370423} {
		if got := s.Uint64(); got != want {
			t.Errorf("draw %d is %d, want %d", i, got, want)
		}
	}
}

func TestKeyedNeverChanges(t *testing.T) {
	if got := Keyed(1, 2, 3); got != 15020427595393229491 {
		t.Errorf("got %d; stored checkpoints would resume with other rows", got)
	}
}

func TestNearbyKeysGiveDifferentStreams(t *testing.T) {
	seen := map[Stream]bool{}
	for a := range uint64(100) {
		for b := range uint64(100) {
			seen[Keyed(a, b)] = true
		}
	}
	if len(seen) != 100*100 {
		t.Errorf("%d different streams", len(seen))
	}
}

func TestSkipEqualsDrawing(t *testing.T) {
	drawn, skipped := Keyed(5), Keyed(5)
	for range 1000 {
		drawn.Below(7)
	}
	if skipped.Skip(1000); drawn != skipped {
		t.Error("the streams differ")
	}
}

func TestBelowIsUniform(t *testing.T) {
	const each = 10_000
	var counts [7]float64
	s := Keyed(1)
	for range each * len(counts) {
		counts[s.Below(uint64(len(counts)))]++
	}
	for value, count := range counts {
		if math.Abs(count-each) > 4*math.Sqrt(each) {
			t.Errorf("%d was drawn %v times", value, count)
		}
	}
}
