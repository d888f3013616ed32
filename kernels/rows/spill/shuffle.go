package spill

import (
	"slices"

	"localsgd/internal/sys/random"
)

// groupBlocks are visited together. More would mix a sorted file better, and need more memory.
// It is fixed, so that the order does not depend on how much there is.
const groupBlocks = 32

// GroupBytes is what random visits keep resident on one thread, since a block's rows may lie across two.
const GroupBytes = 2 * groupBlocks * BlockBytes

// Shuffle puts visits, whose rows must rise, in a random order that suits a disk: the blocks are
// shuffled, and then the visits within each group of blocks.
func Shuffle[V any](visits []V, row func(V) uint32, blockRows int, draws *random.Stream) {
	var blocks [][]V
	for rest := slices.Clone(visits); len(rest) > 0; {
		end := (int(row(rest[0]))/blockRows + 1) * blockRows
		n, _ := slices.BinarySearchFunc(rest, end, func(v V, end int) int { return int(row(v)) - end })
		blocks, rest = append(blocks, rest[:n]), rest[n:]
	}
	shuffle(blocks, draws)
	for group := range slices.Chunk(blocks, groupBlocks) {
		n := 0
		for _, block := range group {
			n += copy(visits[n:], block)
		}
		shuffle(visits[:n], draws)
		visits = visits[n:]
	}
}

func shuffle[T any](list []T, draws *random.Stream) {
	stream := *draws
	for i := range list {
		j := stream.Below(uint64(i + 1))
		list[i], list[j] = list[j], list[i]
	}
	*draws = stream
}
