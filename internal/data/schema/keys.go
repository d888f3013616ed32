package schema

import (
	"iter"
	"math/bits"
	"unsafe"

	"localsgd/internal/sys/pages"
)

// keyTable maps 64-bit keys to values other than 0, by open addressing. A table's every
// cell goes through one, and unlike Go's map it lets the cache misses of a row overlap.
// Its fields are exported so that it can be sent between ranks.
type keyTable struct {
	Slots []keySlot
	Len   int
	Shift uint8
}

type keySlot struct{ Key, Value uint64 }

// makeSlots uses huge pages for a large table, where most searches would otherwise miss the TLB.
func makeSlots(n int) []keySlot {
	return unsafe.Slice((*keySlot)(unsafe.Pointer(&pages.Make[float64](2 * n)[0])), n)
}

// home is where the search for a key starts. The keys may be small or regular, so they are mixed.
func (t *keyTable) home(key uint64) int { return int(key * 0x9e3779b97f4a7c15 >> (t.Shift & 63)) }

// slot is the key's, or the empty one where it belongs. The table must have slots.
func (t *keyTable) slot(key uint64) *keySlot {
	for i := t.home(key); ; i++ {
		if s := &t.Slots[i&(len(t.Slots)-1)]; s.Key == key || s.Value == 0 {
			return s
		}
	}
}

// get returns 0 for a key that is absent.
func (t *keyTable) get(key uint64) uint64 {
	if t.Len == 0 {
		return 0
	}
	return t.slot(key).Value
}

// expect starts to load the place of a key into the cache, if the table is too large to be there.
func (t *keyTable) expect(key uint64) {
	const cachedSlots = 1 << 10
	if len(t.Slots) > cachedSlots {
		prefetch(&t.Slots[t.home(key)])
	}
}

// add raises a key's value by n, which is above 0, and reports whether the key is new.
func (t *keyTable) add(key, n uint64) bool {
	if 2*t.Len >= len(t.Slots) {
		t.reserve(t.Len + 1)
	}
	s := t.slot(key)
	s.Key, s.Value = key, s.Value+n
	if s.Value == n {
		t.Len++
	}
	return s.Value == n
}

// addOnce gives a key a value unless it has one.
func (t *keyTable) addOnce(key, value uint64) {
	if t.get(key) == 0 {
		t.add(key, value)
	}
}

// reserve makes room for n keys in all.
func (t *keyTable) reserve(n int) {
	if 2*n <= len(t.Slots) {
		return
	}
	old, size := t.Slots, bits.Len(uint(2*n-1))
	t.Slots, t.Shift = makeSlots(1<<size), uint8(64-size)
	for _, s := range old {
		if s.Value != 0 {
			*t.slot(s.Key) = s
		}
	}
}

// all yields the keys and values, in no fixed order.
func (t *keyTable) all() iter.Seq2[uint64, uint64] {
	return func(yield func(key, value uint64) bool) {
		for _, s := range t.Slots {
			if s.Value != 0 && !yield(s.Key, s.Value) {
				return
			}
		}
	}
}

// merge adds another table's values.
func (t *keyTable) merge(other *keyTable) {
	// Keys come in the order of their slots, and would pile up in a table without room for all.
	t.reserve(t.Len + other.Len)
	for key, value := range other.all() {
		t.add(key, value)
	}
}
