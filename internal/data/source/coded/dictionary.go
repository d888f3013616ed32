package coded

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/pages"
)

// dictionary numbers the different cells of a column, in the order in which they are met. Number 0 is the empty cell.
type dictionary struct {
	sync.Mutex
	// Values has the cells, without their quotes and spaces.
	raw.Values
	slots  []key
	shift  uint8
	memory *pages.Mapping
	// touched keeps the loads of [dictionary.lookUp] from being optimised away.
	touched uint32
}

// key stands for a cell as it is written. In a dictionary's slot it also has the cell's number, which is 0 if the slot is free.
type key struct {
	// bits is a short text, a long one's hash, or a number that has no text. As in a model's
	// vocabulary, two texts share all 64 bits in fewer than one column of a billion.
	bits uint64
	// kind is the text's length, doubled, and 1 more for a plain number.
	kind, code uint32
}

// emptyCell is the key of number 0.
var emptyCell = key{}

// appendKeys appends the keys of the values at some places, any of which may be [raw.Null].
func appendKeys(keys []key, v *raw.Values, places []uint32) []key {
	const wordBytes = 8
	text, spans, numbers := v.Text[:cap(v.Text)], v.Spans, v.Numbers
	for _, at := range places {
		var k key
		if at != raw.Null {
			var from, to int
			if len(spans) > 0 {
				from, to = int(spans[at].From), int(spans[at].To)
			}
			number := numbers[at]
			if k.kind = uint32(2 * (to - from)); !math.IsNaN(number) {
				k.kind, k.bits = k.kind+1, math.Float64bits(number)
			}
			switch {
			case from == to:
			case to-from > wordBytes:
				k.bits = xxhash.Sum64(text[from:to])
			case from+wordBytes <= len(text):
				k.bits = binary.LittleEndian.Uint64(text[from:]) & (math.MaxUint64 >> (uint(64-8*(to-from)) & 63))
			default:
				var word [wordBytes]byte
				copy(word[:], text[from:to])
				k.bits = binary.LittleEndian.Uint64(word[:])
			}
		}
		keys = append(keys, k)
	}
	return keys
}

func newDictionary() *dictionary {
	d := &dictionary{Values: raw.Values{Numbers: []float64{math.NaN()}, Spans: []raw.Span{{}}}}
	d.resize(16)
	return d
}

// home is where the search for a key starts. Short texts differ in few bits, so they are mixed.
func home(k key, shift uint8) int {
	high, low := bits.Mul64(k.bits^0x243f6a8885a308d3, 0x9e3779b97f4a7c15)
	return int((high ^ low) >> (shift & 63))
}

// lookUp gives each key's cell its number, and a new one if it has none. The keys are those of the values at the places.
func (d *dictionary) lookUp(codes []uint32, keys []key, v *raw.Values, places []uint32) {
	// Loads that no branch waits for fetch many slots at once.
	const cachedSlots = 1 << 10
	if slots, shift, touched := d.slots, d.shift, uint32(0); len(slots) > cachedSlots {
		for _, k := range keys {
			touched += slots[home(k, shift)].code
		}
		d.touched = touched
	}
	for i, k := range keys {
		s := find(d.slots, d.shift, k)
		if codes[i] = s.code; s.code == 0 && k != emptyCell {
			k.code = uint32(len(d.Numbers))
			*s, codes[i] = k, k.code
			d.add(v, int(places[i]))
		}
	}
}

// find returns the key's slot, or the free one where it belongs.
func find(slots []key, shift uint8, k key) *key {
	for i := home(k, shift); ; i++ {
		if s := &slots[i&(len(slots)-1)]; s.bits == k.bits && s.kind == k.kind || s.code == 0 {
			return s
		}
	}
}

func (d *dictionary) add(v *raw.Values, at int) {
	from := len(d.Text)
	d.Text = append(d.Text, v.At(at)...)
	d.Numbers, d.Spans = append(d.Numbers, v.Numbers[at]), append(d.Spans, raw.Span{From: int32(from), To: int32(len(d.Text))})
	// A small table is kept emptier, since a search that goes past its first slot is mispredicted.
	const smallTable = 1 << 14
	if n := len(d.slots); 2*len(d.Numbers) > n || n < smallTable && 8*len(d.Numbers) > n {
		d.resize(2 * n)
	}
}

func (d *dictionary) resize(n int) {
	old, oldMemory := d.slots, d.memory
	d.memory, d.shift = pages.Map(n*int(unsafe.Sizeof(key{}))), uint8(64-bits.TrailingZeros(uint(n)))
	d.slots = unsafe.Slice((*key)(unsafe.Pointer(&d.memory.Data[0])), n)
	for _, k := range old {
		if k.code != 0 {
			*find(d.slots, d.shift, k) = k
		}
	}
	if oldMemory != nil {
		oldMemory.Release()
	}
}

// bytes is the dictionary's memory, with what is made of each entry later.
func (d *dictionary) bytes() int64 {
	const entryBytes = 64
	return int64(len(d.memory.Data) + cap(d.Text) + entryBytes*len(d.Numbers))
}
