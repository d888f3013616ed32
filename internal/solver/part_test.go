package solver

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"localsgd/collective"
	"localsgd/internal/sys/blocks"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/internal/testbed/ranks"
)

const testWidth = 3

// numbersOf leaves every fifth feature at zero.
func numbersOf(features ...int) (numbers []float32) {
	for _, feature := range features {
		for k := range testWidth {
			numbers = append(numbers, float32(feature%5*(feature+k)))
		}
	}
	return numbers
}

type plainWorker []float64

func (w plainWorker) State() []float64        { return w }
func (w plainWorker) Restore(state []float64) { copy(w, state) }

// testWorkers gives this rank its share of seven workers, whose states are a multiple of their numbers.
func testWorkers(comm collective.Comm, multiple float64) WorkerStates {
	first, end := cluster.Share(7, comm.Rank(), comm.Size())
	w := WorkerStates{Count: 7, First: first, Steps: make([]int64, end-first)}
	for worker := first; worker < end; worker++ {
		w.Each = append(w.Each, plainWorker(slices.Repeat([]float64{multiple * float64(worker+1)}, worker)))
	}
	return w
}

func oneMove(features int, indices []int, values []float32) func() map[string]Part {
	return func() map[string]Part { return map[string]Part{"move": NewPart(features, testWidth, indices, values)} }
}

func saveSpread(t *testing.T, path string, size, features int) {
	order := rand.New(rand.NewPCG(1, 2)).Perm(features)
	ranks.Run(size, func(comm collective.Comm) {
		first, end := cluster.Share(features, comm.Rank(), size)
		own := order[first:min(end+2, features)] // two are also the next rank's
		meter := &cluster.Meter{Comm: comm}
		err := (&Checkpoints{Path: path}).save(meter, func() Snapshot {
			return Snapshot{Parts: oneMove(features, own, numbersOf(own...)), Workers: testWorkers(comm, 1)}
		})
		if err != nil || meter.Sent > 10_000 {
			t.Errorf("rank %d sent %d bytes to save: %v", comm.Rank(), meter.Sent, err)
		}
	})
}

// checkSpread restores on ranks that want overlapping features. The others may be given another path than the first.
func checkSpread(t *testing.T, path, othersPath string, size, features int, workers func(collective.Comm, float64) WorkerStates) {
	ranks.Run(size, func(comm collective.Comm) {
		c := &Checkpoints{Path: path, Resume: true}
		if comm.Rank() > 0 {
			c.Path = othersPath
		}
		wanted := rand.New(rand.NewPCG(3, uint64(comm.Rank()))).Perm(features)[:features/(comm.Rank()+1)]
		got := slices.Repeat([]float32{-1}, len(wanted)*testWidth)
		into := Snapshot{Parts: oneMove(features, wanted, got), Workers: workers(comm, 0)}
		if found, err := c.Load(comm, into); !found || err != nil || !slices.Equal(got, numbersOf(wanted...)) {
			t.Errorf("rank %d of %d got other numbers: %v", comm.Rank(), size, err)
		}
		for i, want := range workers(comm, 1).Each {
			if !slices.Equal(into.Workers.Each[i].State(), want.State()) {
				t.Errorf("rank %d of %d: worker %d has %v", comm.Rank(), size, i, into.Workers.Each[i])
			}
		}
	})
}

func TestASpreadVectorResumesOnAnyRanks(t *testing.T) {
	const severalWaves = blocks.WaveBytes / 5
	for _, c := range []struct{ before, after, features int }{{1, 3, 1}, {5, 1, 1001}, {3, 7, 1001}, {2, 3, severalWaves}} {
		path := filepath.Join(t.TempDir(), "state.zip")
		saveSpread(t, path, c.before, c.features)
		checkSpread(t, path, path, c.after, c.features, testWorkers)
	}
}

func TestARankThatSeesAnotherFileOrNoneAsksTheFirst(t *testing.T) {
	path, other := filepath.Join(t.TempDir(), "state.zip"), filepath.Join(t.TempDir(), "state.zip")
	saveSpread(t, path, 3, 1001)
	checkSpread(t, path, other, 2, 1001, testWorkers)
	saveSpread(t, other, 3, 2002)
	checkSpread(t, path, other, 4, 1001, testWorkers)
}

func TestAVectorMayBeWholeInOneRunAndSpreadInTheNext(t *testing.T) {
	const features = 11
	c := &Checkpoints{Path: filepath.Join(t.TempDir(), "state.zip"), Resume: true}
	whole := make([]float64, (features*testWidth+1)/2)
	copy(pages.View[float32](pages.Bytes(whole)), numbersOf(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10))
	err := c.save(collective.Solo(), func() Snapshot { return Snapshot{Vectors: map[string]*[]float64{"move": &whole, "unused": &whole}} })
	if err != nil {
		t.Fatal(err)
	}
	checkSpread(t, c.Path, c.Path, 3, features, func(collective.Comm, float64) WorkerStates { return WorkerStates{} })

	saveSpread(t, c.Path, 3, features)
	ranks.Run(2, func(comm collective.Comm) {
		got := slices.Repeat([]float64{-1}, len(whole))
		_, err := c.Load(comm, Snapshot{Vectors: map[string]*[]float64{"move": &got}, Workers: testWorkers(comm, 0)})
		if err != nil || !slices.Equal(got, whole) {
			t.Errorf("got %v: %v", got, err)
		}
	})
}

func TestASpreadVectorThatIsDamagedOrOtherIsRefused(t *testing.T) {
	c := &Checkpoints{Path: filepath.Join(t.TempDir(), "state.zip"), Resume: true}
	refused := func(name string, features int, want string) {
		ranks.Run(2, func(comm collective.Comm) {
			parts := map[string]Part{name: NewPart(features, testWidth, []int{}, []float32{})}
			_, err := c.Load(comm, Snapshot{Parts: func() map[string]Part { return parts }, Workers: testWorkers(comm, 0)})
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, not %q", err, want)
			}
		})
	}
	saveSpread(t, c.Path, 2, 100)
	refused("weights", 100, "weights is missing")
	refused("move", 101, "another length")
	data, _ := os.ReadFile(c.Path)
	data[5] ^= 1
	if err := os.WriteFile(c.Path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	refused("move", 100, "move fails its checksum")
}
