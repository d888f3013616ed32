package load

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/data/partition"
	"localsgd/internal/data/scale"

	"localsgd/internal/sys/memory"
	"localsgd/kernels/rows/spill"
)

func TestSpilledRowsAreTheRowsInMemory(t *testing.T) {
	// Stored dense, these few values take more room than the limit.
	const rows, features = 600, 9000
	dense, _ := randomLIBSVM(rand.New(rand.NewPCG(1, 1)), rows, features, 0.002)
	// These are too many even to be staged in memory.
	var sparse strings.Builder
	for i := range rows {
		fmt.Fprint(&sparse, i%2)
		for k := range i * 7 % 8000 {
			fmt.Fprintf(&sparse, " %d:%d", 1+k*5+i%5, 1+k%3)
		}
		sparse.WriteString("\n")
	}
	for name, options := range map[string]Options{
		"dense":  {Paths: saved(t, dense), Dense: true, Holdout: 0.2, Scale: scale.MaxAbs},
		"sparse": {Paths: saved(t, slices.Repeat([]string{sparse.String()}, 8)...), TestPaths: saved(t, "0 3:1\n1\n")},
	} {
		options.Workers, options.Partition = 3, partition.Random
		want, err := whole.load(t, options)
		check(t, err)
		options.Memory, options.Spill = memory.Limit{Bytes: 2*spill.GroupBytes + 2e6, Source: "the test"}, t.TempDir()
		got, err := cut{1, 2, 1 << 18}.load(t, options)
		check(t, err)
		noted(t, got.Notes, "are kept in "+options.Spill)
		equal(t, name, []any{got.shards, got.test, got.Fingerprint}, []any{want.shards, want.test, want.Fingerprint})
		left, err := os.ReadDir(options.Spill)
		check(t, err)
		equal(t, "files left", len(left), 0)
	}
}
