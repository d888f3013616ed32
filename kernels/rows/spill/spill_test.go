package spill

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/sys/random"
)

func TestWhatIsWrittenIsMapped(t *testing.T) {
	dir := t.TempDir()
	f, err := Create(dir)
	if err != nil {
		t.Fatal(err)
	}
	want, draws := make([]byte, 5*BlockBytes+17), rand.NewChaCha8([32]byte{})
	_, _ = draws.Read(want) // it cannot fail
	f.Reserve(len(want))
	m, err := f.Map(2 * BlockBytes)
	if err != nil {
		t.Fatal(err)
	}
	// The second half comes first, as another rank's rows may.
	w := Writer{File: f, Limit: BlockBytes}
	for _, half := range [][2]int{{len(want) / 2, len(want)}, {0, len(want) / 2}} {
		for at := half[0]; at < half[1]; at += 1000 {
			w.Write(want[at:min(at+1000, half[1])], int64(at))
		}
	}
	w.Flush()
	f.Close()
	for at := 0; at < len(want); at += 100_000 {
		end := min(at+100_000, len(want))
		if m.Reach(at, end-at); !bytes.Equal(m.Data[at:end], want[at:end]) || m.count > 2 {
			t.Fatalf("at %d the bytes differ, or %d blocks are held", at, m.count)
		}
	}
	if names, _ := os.ReadDir(dir); len(names) > 0 || f.Err() != nil {
		t.Errorf("left %v; %v", names, f.Err())
	}
}

func TestShuffleKeepsToAFewBlocks(t *testing.T) {
	const rows, blockRows = 10_000, 10
	var sorted []uint32
	for row := range uint32(rows) {
		sorted = append(sorted, row, row)
	}
	visits, draws := slices.Clone(sorted), random.Keyed(1)
	Shuffle(visits, func(row uint32) uint32 { return row }, blockRows, &draws)
	for group := range slices.Chunk(visits, 2*blockRows*groupBlocks) {
		blocks, neighbours := map[uint32]bool{}, 0
		for i, row := range group[1:] {
			blocks[row/blockRows] = true
			if group[i]/blockRows == row/blockRows {
				neighbours++
			}
		}
		if len(blocks) > groupBlocks || slices.Max(group)-slices.Min(group) < rows/3 || neighbours > len(group)/4 {
			t.Fatalf("a group has %d blocks, from row %d to %d, and %d visits stay in their block", len(blocks), slices.Min(group),
				slices.Max(group), neighbours)
		}
	}
	if slices.Sort(visits); !slices.Equal(visits, sorted) {
		t.Error("visits were lost")
	}
}

func TestABlockThatCannotBeReadBackIsAnError(t *testing.T) {
	f, err := Create(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f.Write(make([]byte, 2*BlockBytes), f.Reserve(2*BlockBytes))
	m, err := f.Map(BlockBytes)
	if err := errors.Join(err, f.file.Truncate(BlockBytes)); err != nil {
		t.Fatal(err)
	}
	m.Reach(0, 100)
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, "cannot read back the rows") {
			t.Errorf("got %s", cause)
		}
	}()
	m.Reach(BlockBytes, 100)
}
