package coded

import (
	"encoding/binary"
	"math"
	"math/bits"
	"os"
	"slices"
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
	// growing says that a thread is preparing more slots.
	growing bool
	// touched keeps the loads of [dictionary.lookUp] from being optimised away.
	touched uint32
}

// key stands for a cell as it is written. In a dictionary's slot its code is the cell's number plus 1, or 0 if that is free.
type key struct {
	// bits is a short text, a long one's hash, or a number that has no text. As in a model's
	// vocabulary, two texts share all 64 bits in fewer than one column of a billion.
	bits uint64
	// kind is the text's length, doubled, and 1 more for a plain number.
	kind, code uint32
}

// wordBytes of text are their own key.
const wordBytes = 8

// makeKeys gives the keys of the values at some places, any of which may be [raw.Null].
func makeKeys(keys []key, v *raw.Values, places []uint32) {
	text, spans, numbers := v.Text[:cap(v.Text)], v.Spans, v.Numbers
	if v.Parse != nil { // the text alone then tells a cell
		numbers = nil
	}
	for i, at := range places[:len(keys)] {
		var from, length, plain int
		var bits uint64
		if at < uint32(len(spans)) {
			from, length = int(spans[at].From), int(spans[at].To-spans[at].From)
		}
		if at < uint32(len(numbers)) && !math.IsNaN(numbers[at]) {
			plain, bits = 1, math.Float64bits(numbers[at])
		}
		switch {
		case length > wordBytes:
			bits = xxhash.Sum64(text[from:][:length])
		case from+wordBytes <= len(text): // empty cells come at random, so they get no branch of their own
			mask := lowBytes[length]
			bits = binary.LittleEndian.Uint64(text[from:])&mask | bits&(mask&1-1)
		case length > 0:
			var word [wordBytes]byte
			copy(word[:], text[from:][:length])
			bits = binary.LittleEndian.Uint64(word[:])
		}
		keys[i].bits, keys[i].kind = bits, uint32(2*length+plain)
	}
}

var lowBytes = [wordBytes + 1]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

func newDictionary() *dictionary {
	d := &dictionary{Values: raw.Values{Numbers: []float64{math.NaN()}, Spans: []raw.Span{{}}}}
	d.moveTo(newSlots(16))
	find(d.slots, d.shift, key{}).code = 1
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
		if codes[i] = s.code - 1; s.code == 0 {
			codes[i] = uint32(len(d.Numbers))
			*s = key{k.bits, k.kind, codes[i] + 1}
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
	if v.Parse != nil {
		v.Parse(v.Numbers[at:at+1], v.Spans[at:at+1])
	}
	from := len(d.Text)
	if n := len(d.Numbers); n == cap(d.Numbers) { // append would grow them by a quarter, and so copy them four times as often
		d.Numbers, d.Spans, d.Text = slices.Grow(d.Numbers, n), slices.Grow(d.Spans, n), slices.Grow(d.Text, from)
	}
	d.Text = append(d.Text, v.At(at)...)
	d.Numbers, d.Spans = append(d.Numbers, v.Numbers[at]), append(d.Spans, raw.Span{From: int32(from), To: int32(len(d.Text))})
	// A small table is kept emptier, since a search that goes past its first slot is mispredicted. A large
	// one gets this full only if other threads outrun the one that prepares its room.
	const smallTable = 1 << 14
	if n := len(d.slots); 4*len(d.Numbers) > 3*n || n < smallTable && 8*len(d.Numbers) > n {
		d.moveTo(newSlots(2 * n))
	}
}

// isCrowded reports whether the caller is to prepare room.
func (d *dictionary) isCrowded() bool { return !d.growing && 2*len(d.Numbers) > len(d.slots) }

// prepareRoom unlocks the dictionary while it gets twice the slots, since fresh memory costs more than moving the keys does.
func (d *dictionary) prepareRoom() *pages.Mapping {
	n := 2 * len(d.slots)
	d.growing = true
	d.Unlock()
	room := newSlots(n)
	d.Lock()
	d.growing = false
	return room
}

const keyBytes = int(unsafe.Sizeof(key{}))

// newSlots writes to every page. One that is first read, as a search would, is faulted in twice.
func newSlots(n int) *pages.Mapping {
	room := pages.Map(n * keyBytes)
	for at := 0; at < len(room.Data); at += os.Getpagesize() {
		room.Data[at] = 0
	}
	return room
}

// moveTo takes over free slots, unless the dictionary has as many by now.
func (d *dictionary) moveTo(room *pages.Mapping) {
	old, oldMemory, n := d.slots, d.memory, len(room.Data)/keyBytes
	if n <= len(old) {
		room.Release()
		return
	}
	d.memory, d.shift = room, uint8(64-bits.TrailingZeros(uint(n)))
	d.slots = unsafe.Slice((*key)(unsafe.Pointer(&room.Data[0])), n)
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
