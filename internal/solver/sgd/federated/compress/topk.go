package compress

import (
	"encoding/binary"
	"math"

	"localsgd/internal/sys/random"
)

// TopK keeps the largest values whole, each with its place. Of equal ones it keeps the first.
type TopK struct {
	// Share is the part of the values to keep, which is at least one of them.
	Share float64
	sizes []uint64
}

// A place takes 32 bits; a longer vector would be 32 GB for each of a worker's several copies.
const entryBytes = 4 + 8

func (t *TopK) kept(values int) int { return max(1, int(math.Round(t.Share*float64(values)))) }

// Bytes implements [Codec].
func (t *TopK) Bytes(values int) int {
	if uint64(values) > math.MaxUint32 {
		panic("compress: top-k takes at most 2^32 values")
	}
	return entryBytes * t.kept(values)
}

// Encode implements [Codec].
func (t *TopK) Encode(message []byte, values []float64) {
	t.sizes = t.sizes[:0]
	for _, value := range values {
		t.sizes = append(t.sizes, magnitude(value))
	}
	least, ties := kthLargest(t.sizes, t.kept(len(values)))
	for i, value := range values {
		if size := magnitude(value); size < least || size == least && ties == 0 {
			continue
		} else if size == least {
			ties--
		}
		binary.LittleEndian.PutUint32(message, uint32(i))
		binary.LittleEndian.PutUint64(message[4:], math.Float64bits(value))
		message, values[i] = message[entryBytes:], 0
	}
}

// AddTo implements [Codec].
func (*TopK) AddTo(values []float64, weight float64, message []byte) {
	for ; len(message) > 0; message = message[entryBytes:] {
		values[binary.LittleEndian.Uint32(message)] += weight * math.Float64frombits(binary.LittleEndian.Uint64(message[4:]))
	}
}

// kthLargest also says how many of the k largest equal it. It takes linear time on average,
// whatever the order and the ties, and overwrites the sizes.
func kthLargest(sizes []uint64, k int) (size uint64, ties int) {
	for draws := random.Keyed(); ; {
		pivot, above, equal := sizes[draws.Below(uint64(len(sizes)))], 0, 0
		for _, size := range sizes {
			if size > pivot {
				above++
			}
			if size == pivot {
				equal++
			}
		}
		if above < k && k <= above+equal {
			return pivot, k - above
		}
		// The side that holds the answer is a range, in which one comparison finds a size.
		low, span, kept := pivot+1, math.MaxUint64-pivot, 0
		if k > above {
			low, span, k = 0, pivot, k-above-equal
		}
		for _, size := range sizes {
			sizes[kept] = size
			if size-low < span {
				kept++
			}
		}
		sizes = sizes[:kept]
	}
}
