package load

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"sync"
	"testing"

	"localsgd/internal/data/partition"
	"localsgd/internal/data/scale"

	"localsgd/collective"
	"localsgd/internal/data/source"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
)

// goroutineRank is a rank of a job inside the test, which is far quicker to start than
// mpirun. Package e2e covers the same ground under the real thing.
type goroutineRank struct {
	collective.Comm
	rank int
	mail [][]chan []byte // by receiver and sender
}

func (c goroutineRank) Rank() int                { return c.rank }
func (c goroutineRank) Size() int                { return len(c.mail) }
func (c goroutineRank) Send(data []byte, to int) { c.mail[to][c.rank] <- slices.Clone(data) }
func (c goroutineRank) Receive(from int) []byte  { return <-c.mail[c.rank][from] }

func (c goroutineRank) Alltoall(send, receive [][]byte) {
	for to, data := range send {
		c.Send(data, to)
	}
	for from := range receive {
		receive[from] = c.Receive(from)
	}
}

func (c goroutineRank) Allgather(data []byte) [][]byte {
	all := make([][]byte, c.Size())
	c.Alltoall(slices.Repeat([][]byte{data}, c.Size()), all)
	return all
}

func (c goroutineRank) Broadcast(data []byte, root int) []byte { return c.Allgather(data)[root] }

func (c goroutineRank) Allreduce(values []float64, op collective.Op) {
	all := c.Allgather(pages.Bytes(values))
	copy(pages.Bytes(values), all[0])
	for _, data := range all[1:] {
		for i, value := range pages.View[float64](data) {
			if op == collective.Sum {
				values[i] += value
			} else {
				values[i] = max(values[i], value)
			}
		}
	}
}

// cut is one way to divide the work.
type cut struct {
	ranks, threads int
	piece          int64
}

var (
	whole = cut{1, 1, source.PieceBytes}
	cuts  = []cut{whole, {1, 3, 7}, {3, 2, 64}, {7, 1, 1}}
)

// stored is a row of a shard.
type stored struct {
	Label, Weight float64
	Values        map[uint32]float64 // without zeros
}

// loaded is what all ranks hold together.
type loaded struct {
	*Data
	shards [][]stored
	test   []stored
}

// rows undoes the round-robin deal.
func (l loaded) rows() (rows []stored) {
	for i := range int(l.Rows) {
		rows = append(rows, l.shards[i%len(l.shards)][i/len(l.shards)])
	}
	return rows
}

func readBack(rows *rows.Shard) (all []stored) {
	for i := 0; rows != nil && i < rows.Len(); i++ {
		row := stored{rows.Label(i), rows.Weight(i), map[uint32]float64{}}
		index, values := rows.Row(i, nil, nil)
		for k, value := range values {
			if value != 0 {
				row.Values[index[k]] = value
			}
		}
		all = append(all, row)
	}
	return all
}

// load gives unscaled float64 rows to one worker, round-robin, unless the options say otherwise.
func (c cut) load(t testing.TB, options Options, rowsOfRank ...*Rows) (all loaded, err error) {
	t.Helper()
	defer func(piece int64, wave int) { source.PieceBytes, waveBytes = piece, wave }(source.PieceBytes, waveBytes)
	source.PieceBytes, waveBytes = c.piece, int(4*c.piece)
	options.Threads, options.Workers = c.threads, max(1, options.Workers)
	options.Scale, options.Partition = cmp.Or(options.Scale, scale.None), cmp.Or(options.Partition, partition.RoundRobin)
	options.Precision = cmp.Or(options.Precision, rows.Float64)
	mail := make([][]chan []byte, c.ranks)
	for to := range mail {
		for range mail {
			mail[to] = append(mail[to], make(chan []byte, 4))
		}
	}
	parts, errs := make([]*Data, c.ranks), make([]error, c.ranks)
	var ranks sync.WaitGroup
	for rank := range mail {
		options := options
		if rowsOfRank != nil {
			options.Rows = rowsOfRank[rank]
		}
		ranks.Go(func() { parts[rank], errs[rank] = Load(goroutineRank{rank: rank, mail: mail}, options) })
	}
	ranks.Wait()
	for rank, part := range parts {
		if fmt.Sprint(errs[rank]) != fmt.Sprint(errs[0]) {
			t.Fatalf("%+v: rank %d has the error %v, and rank 0 has %v", c, rank, errs[rank], errs[0])
		}
		if part != nil {
			for _, shard := range part.Shards {
				all.shards = append(all.shards, readBack(shard))
			}
			all.Data, all.test = parts[0], append(all.test, readBack(part.Test)...)
		}
	}
	return all, errs[0]
}

// mustLoad loads the data in each of the ways, which must all give the same.
func mustLoad(t testing.TB, options Options) (first loaded) {
	t.Helper()
	for i, c := range cuts {
		got, err := c.load(t, options)
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		if i == 0 {
			first = got
		}
		equal(t, fmt.Sprintf("shards with %+v", c), got.shards, first.shards)
		equal(t, fmt.Sprintf("schema with %+v", c), got.Schema, first.Schema)
		equal(t, fmt.Sprintf("counts with %+v", c), []any{got.Fingerprint, got.Notes, len(got.test)},
			[]any{first.Fingerprint, first.Notes, len(first.test)})
	}
	return first
}

// mustRefuse wants the same message, and the exit code of bad input, however the work is cut.
func mustRefuse(t testing.TB, options Options, pattern string) {
	t.Helper()
	for _, c := range cuts {
		if _, err := c.load(t, options); fault.Code(err) != fault.BadInput || !regexp.MustCompile(pattern).MatchString(err.Error()) {
			t.Errorf("%+v: want bad input like %q, got: %v", c, pattern, err)
			return
		}
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		show := func(v any) string { text, _ := json.Marshal(v); return string(text[:min(len(text), 1000)]) }
		t.Fatalf("%s:\n got %s\nwant %s", what, show(got), show(want))
	}
}

func noted(t testing.TB, notes []string, pattern string) {
	t.Helper()
	if !slices.ContainsFunc(notes, regexp.MustCompile(pattern).MatchString) {
		t.Errorf("no note like %q among %q", pattern, notes)
	}
}

// saved writes the texts as the files a, b and so on of a new directory.
func saved(t testing.TB, texts ...string) (paths []string) {
	t.Helper()
	dir := t.TempDir()
	for i, text := range texts {
		paths = append(paths, filepath.Join(dir, string(rune('a'+i))))
		check(t, os.WriteFile(paths[i], []byte(text), 0o666))
	}
	return paths
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dense makes a row of weight 1.
func dense(label float64, values ...float64) stored {
	row := stored{label, 1, map[uint32]float64{}}
	for feature, value := range values {
		if value != 0 {
			row.Values[uint32(feature)] = value
		}
	}
	return row
}
