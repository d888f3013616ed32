package solver

import (
	"encoding/binary"
	"errors"
	"slices"
	"unsafe"

	"localsgd/collective"
	"localsgd/internal/sys/blocks"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
)

// Part is what one rank holds of a vector that is spread over the ranks.
type Part struct {
	features int
	// size is that of one feature's numbers, in bytes.
	size   int
	count  int
	index  func(i int) int
	values []byte
}

// NewPart describes some features of a vector that has width numbers for each of so many. values[i*width:][:width] belongs
// to feature indices[i], and the indices come in any order.
//
// A feature that no rank saves is 0, and ranks that save the same one must agree on it. Restoring fills values in
// place, for any features, on any number of ranks.
func NewPart[I int32 | uint32 | int | int64, T float32 | float64](features, width int, indices []I, values []T) Part {
	return Part{
		features: features, size: width * int(unsafe.Sizeof(T(0))), count: len(indices),
		index: func(i int) int { return int(indices[i]) }, values: pages.Bytes(values[:len(indices)*width]),
	}
}

func (p Part) feature(i int) []byte { return p.values[i*p.size:][:p.size] }

// shape is how a checkpoint records a spread vector.
type shape struct {
	Features int `json:"features"`
	Size     int `json:"feature_bytes"`
}

// entries are features, each as its distance from the one before, in a varint, and then its numbers.
type entries struct {
	data []byte
	last int
}

func (e *entries) add(feature int, numbers []byte) {
	e.data, e.last = append(binary.AppendVarint(e.data, int64(feature-e.last)), numbers...), feature
}

func (s shape) eachEntry(data []byte, visit func(feature int, numbers []byte)) error {
	for feature := 0; len(data) > 0; {
		distance, n := binary.Varint(data)
		if feature += int(distance); n <= 0 || len(data) < n+s.Size || feature < 0 || feature >= s.Features {
			return errors.New("a spread vector has a feature that this run lacks")
		}
		visit(feature, data[n:][:s.Size])
		data = data[n+s.Size:]
	}
	return nil
}

// eachBlock gives the part's entries a wave at a time. Zeros are left out.
func (p Part) eachBlock(yield func(data []byte) bool) bool {
	var block entries
	for i := range p.count {
		if numbers := p.feature(i); slices.ContainsFunc(numbers, func(b byte) bool { return b != 0 }) {
			block.add(p.index(i), numbers)
		}
		if len(block.data) >= blocks.WaveBytes || i == p.count-1 && len(block.data) > 0 {
			if !yield(block.data) {
				return false
			}
			block = entries{}
		}
	}
	return true
}

// restore fills the part from a vector's blocks, which hold entries, or else the whole vector. Any rank may read a block, and
// any may want a feature, so the two meet at the feature's home: the rank that is its number modulo the ranks.
func (p Part) restore(comm collective.Comm, path string, stored []blocks.Block, whole bool) error {
	ranks, s := comm.Size(), shape{p.features, p.size}
	home := make([]byte, (p.features+ranks-1)/ranks*p.size)
	atHome := func(feature int) []byte { return home[feature/ranks*p.size:][:p.size] }
	for wave := range slices.Chunk(stored, ranks) {
		outgoing := make([]entries, ranks)
		send := func(feature int, numbers []byte) { outgoing[feature%ranks].add(feature, numbers) }
		err := blocks.Read(comm, path, wave[min(comm.Rank(), len(wave)):min(comm.Rank()+1, len(wave))], func(_ int, data []byte) error {
			if !whole {
				return s.eachEntry(data, send)
			}
			for feature := range p.features {
				send(feature, data[feature*p.size:][:p.size])
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, data := range exchange(comm, outgoing) {
			_ = s.eachEntry(data, func(feature int, numbers []byte) { copy(atHome(feature), numbers) }) // its reader has checked it
		}
	}
	p.fetch(comm, atHome)
	return nil
}

// fetch asks each feature's home for its numbers.
func (p Part) fetch(comm collective.Comm, atHome func(feature int) []byte) {
	ranks, perWave := comm.Size(), 1+blocks.WaveBytes/p.size
	most := slices.Max(cluster.Gather(comm, p.count))
	for first := 0; first < most; first += perWave {
		end := min(first+perWave, p.count)
		questions, answers := make([]entries, ranks), make([]entries, ranks)
		for i := first; i < end; i++ {
			questions[p.index(i)%ranks].add(p.index(i), nil)
		}
		for rank, data := range exchange(comm, questions) {
			answer := func(feature int, _ []byte) { answers[rank].data = append(answers[rank].data, atHome(feature)...) }
			if err := (shape{Features: p.features}).eachEntry(data, answer); err != nil {
				panic(err)
			}
		}
		arrived := exchange(comm, answers)
		for i := first; i < end; i++ {
			from := &arrived[p.index(i)%ranks]
			*from = (*from)[copy(p.feature(i), *from):]
		}
	}
}

func exchange(comm collective.Comm, outgoing []entries) [][]byte {
	send, receive := make([][]byte, len(outgoing)), make([][]byte, len(outgoing))
	for rank, e := range outgoing {
		send[rank] = e.data
	}
	comm.Alltoall(send, receive)
	return receive
}
