package collective

import (
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"localsgd/internal/sys/pages"
	"localsgd/internal/testbed"
)

// Under a launcher the test binary plays one rank of the scene that this names.
const sceneVariable = "COLLECTIVE_TEST_SCENE"

var scenes = map[string]func(Comm){
	"whole": exercise,
	"split": func(comm Comm) {
		maxMessageBytes = 24
		exercise(comm)
	},
	"abort": func(comm Comm) {
		if comm.Rank() == 1 {
			comm.Abort(7)
		}
		comm.Allreduce([]float64{1}, Sum)
	},
	"abort while waiting": func(comm Comm) {
		if comm.Rank() == 0 {
			time.AfterFunc(100*time.Millisecond, func() { comm.Abort(7) })
		}
		comm.Receive(1 - comm.Rank())
	},
	"signal": func(Comm) {
		for range 20 {
			_ = syscall.Kill(os.Getpid(), syscall.SIGUSR1)
			for len(signals) == 0 { // MPICH's handler is fatal only to busy Go code
				runtime.Gosched()
			}
			<-signals
		}
	},
	"ghosts": ghosts,
	"lent":   lend,
	"alone":  func(comm Comm) { expect(comm == Solo(), "one task started MPI") },
	"twice": func(Comm) {
		_, err := Open(On)
		expect(err != nil, "a second Open succeeded")
	},
}

var signals = make(chan os.Signal, 1)

func TestMain(m *testing.M) {
	scene := scenes[os.Getenv(sceneVariable)]
	if scene == nil {
		m.Run()
		return
	}
	signal.Notify(signals, syscall.SIGUSR1)
	comm, err := Open(Auto)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	scene(comm)
	fmt.Printf("rank %d of %d is done\n", comm.Rank(), comm.Size())
	comm.Close()
}

func expect(holds bool, format string, args ...any) {
	if !holds {
		panic(fmt.Sprintf(format, args...))
	}
}

// letter is what one rank sends another. Some are empty, and their lengths lie on
// both sides of every multiple of a lowered maxMessageBytes.
func letter(from, to, size int) []byte {
	data := make([]byte, (from*3+to*5+1)%4*size/2)
	for i := range data {
		data[i] = byte(from*101 + to*17 + i*7 + i>>8)
	}
	return data
}

// exercise checks every call against what each rank can work out alone.
func exercise(comm Comm) {
	me, ranks := comm.Rank(), comm.Size()
	send, receive := make([][]byte, ranks), make([][]byte, ranks)
	sizes := []int{0, 1, 3, 23, 24, 25, 49}
	if maxMessageBytes > 1<<20 {
		sizes = []int{0, 1, 200_001, 7} // past the size at which MPI stops sending eagerly
	}
	for _, size := range sizes {
		sums, maxima := make([]float64, size), make([]float64, size)
		for i := range size {
			sums[i], maxima[i] = float64(i*(me+1)), float64(-i-(i+me)%ranks)
		}
		comm.Allreduce(sums, Sum)
		comm.Allreduce(maxima, Max)
		for i := range size {
			expect(sums[i] == float64(i*ranks*(ranks+1)/2) && maxima[i] == float64(-i), "Allreduce of %d: [%d] is %v and %v", size, i, sums[i], maxima[i])
		}

		root := size % ranks
		expect(bytes.Equal(comm.Broadcast(letter(me, 0, size), root), letter(root, 0, size)), "Broadcast of %d", size)

		gathered := comm.Allgather(letter(me, 0, size))
		for peer := range ranks {
			send[peer] = letter(me, peer, size)
		}
		comm.Alltoall(send, receive)
		for peer := range ranks {
			expect(bytes.Equal(gathered[peer], letter(peer, 0, size)), "Allgather of %d from %d", size, peer)
			expect(bytes.Equal(receive[peer], letter(peer, me, size)), "Alltoall of %d from %d", size, peer)
		}

		if me > 0 {
			expect(bytes.Equal(comm.Receive(me-1), letter(me-1, me, size)), "Receive of %d", size)
		}
		if me < ranks-1 {
			comm.Send(letter(me, me+1, size), me+1)
		}
	}
}

// lend checks that the trainer's large buffers are not copied, even when another rank's are.
func lend(comm Comm) {
	const n = 100_000
	me, ranks := comm.Rank(), comm.Size()
	values := pages.Make[float64](n)
	if me == 0 {
		values = make([]float64, n)
	}
	for i := range values {
		values[i] = float64(i + me)
	}
	send, receive := make([][]byte, ranks), make([][]byte, ranks)
	for peer := range send {
		send[peer] = pages.Bytes(values[peer:])
	}
	comm.Alltoall(send, receive)
	comm.Allreduce(values[1:], Sum)
	for i := 1; i < n; i++ {
		expect(values[i] == float64(ranks*i+ranks*(ranks-1)/2), "sum %d is %v", i, values[i])
	}
	for peer, data := range receive {
		got := pages.View[float64](data)
		expect(len(got) == n-me && got[0] == float64(me+peer) && got[len(got)-1] == float64(n-1+peer), "Alltoall from %d", peer)
	}
	w := comm.(*world)
	expect((len(w.first) > n) == (me == 0) && len(w.second) < n, "rank %d staged %d and %d bytes", me, len(w.first), len(w.second))
}

func play(t *testing.T, launcher string, ranks int, scene string) testbed.Outcome {
	t.Helper()
	testbed.Need(t, launcher)
	command := testbed.Program(t, "", launcher, "-n", fmt.Sprint(ranks), os.Args[0])
	command.Env = append(command.Env, sceneVariable+"="+scene)
	return testbed.Start(t, command).Wait()
}

func TestSolo(*testing.T) { exercise(Solo()) }

func TestScenesThatEndWell(t *testing.T) {
	for scene, counts := range map[string][]int{
		"whole": {1, 2, 3}, "split": {2, 3}, "ghosts": {2, 4}, "signal": {2}, "twice": {2}, "lent": {3}, "alone": {1},
	} {
		for _, ranks := range counts {
			t.Run(fmt.Sprint(scene, ranks), func(t *testing.T) {
				got := play(t, testbed.Launcher(), ranks, scene)
				if got.Code != 0 || strings.Count(got.Stdout, fmt.Sprintf("of %d is done", ranks)) != ranks {
					t.Errorf("%+v", got)
				}
			})
		}
	}
}

func TestAbortEndsRanksThatAreWaiting(t *testing.T) {
	for _, scene := range []string{"abort", "abort while waiting"} {
		if got := play(t, testbed.Launcher(), 2, scene); got.Code != 7 || strings.Contains(got.Stdout, "is done") {
			t.Errorf("%s: %+v", scene, got)
		}
	}
}

func TestTheOtherLibrarysLauncherIsRefused(t *testing.T) {
	wrong, remedy := "mpirun.mpich", "mpirun.openmpi"
	if testbed.MPICH() {
		wrong, remedy = remedy, wrong
	}
	got := play(t, wrong, 2, "whole")
	if got.Code == 0 || strings.Contains(got.Stdout, "is done") || !strings.Contains(got.Stderr, remedy) {
		t.Errorf("%+v", got)
	}
}

func TestDetectLauncher(t *testing.T) {
	for _, c := range []struct {
		environment string
		rank, ranks int
		name        string
	}{
		{"", 0, 0, ""},
		{"SLURM_PROCID=0 SLURM_NTASKS=4", 0, 0, ""}, // a batch script's own shell
		{"SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4 PMIX_RANK=3", 3, 4, "srun"},
		{"SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 OMPI_COMM_WORLD_RANK=4 OMPI_COMM_WORLD_SIZE=5", 4, 5, "Open MPI"},
		{"PMI_RANK=1 PMI_SIZE=2", 1, 2, "PMI"},
		{"PALS_RANKID=6", 6, 0, "Cray"},
	} {
		t.Run(c.environment, func(t *testing.T) {
			for _, l := range launchers {
				for _, name := range slices.DeleteFunc([]string{l.rank, l.size}, func(name string) bool { return name == "" }) {
					t.Setenv(name, "")
				}
			}
			for setting := range strings.FieldsSeq(c.environment) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			got := DetectLauncher()
			if got.Rank != c.rank || got.Ranks != c.ranks || !strings.Contains(got.Name, c.name) || (got.Name == "") != (c.name == "") {
				t.Errorf("got %+v", got)
			}
		})
	}
}

// Open MPI would die in MPI_Init, with a page about its own configuration.
func TestSrunWithoutPMIxIsRefusedBeforeOpenMPIStarts(t *testing.T) {
	launcher := Launcher{Name: srun, Ranks: 2}
	t.Setenv("PMIX_RANK", "")
	if err := launcher.checkBeforeStart("Open MPI v4.1.4"); err == nil || !strings.Contains(err.Error(), "srun --mpi=pmix") {
		t.Errorf("without PMIx: %v", err)
	}
	if err := launcher.checkBeforeStart("CRAY MPICH 8.1"); err != nil {
		t.Errorf("another library: %v", err)
	}
	t.Setenv("PMIX_RANK", "0")
	if err := launcher.checkBeforeStart("Open MPI v4.1.4"); err != nil {
		t.Errorf("with PMIx: %v", err)
	}
}

func TestUnknownMode(t *testing.T) {
	if _, err := Open("maybe"); err == nil {
		t.Error("no error")
	}
}

// ghosts gives each rank ten entries. Rank r has ghosts of entry k of every rank that k+r is a multiple
// of 3 for, so that some pairs share nothing, and the last rank has no ghosts at all.
func ghosts(comm Comm) {
	me, ranks := comm.Rank(), comm.Size()
	wants := func(rank, owner, k int) bool { return rank < ranks-1 && (k+rank)%3 == 0 && k >= 4*owner }
	keys, counts := []uint32(nil), make([]int, ranks)
	for owner := range ranks {
		for k := range 10 {
			if wants(me, owner, k) {
				keys, counts[owner] = append(keys, uint32(100*owner+k)), counts[owner]+1
			}
		}
	}
	x := NewExchange(comm, keys, counts, func(key uint32) uint32 { return key % 100 })
	for _, width := range []int{1, 3} {
		owned, copies := make([]float32, 10*width), make([]float32, len(keys)*width)
		for i := range owned {
			owned[i] = float32(100*me+i/width) + float32(i%width)/4
		}
		Read(x, copies, owned, width)
		for i, value := range copies {
			expect(value == float32(keys[i/width])+float32(i%width)/4, "ghost %d of width %d is %v", i, width, value)
		}
		sums := make([]float64, len(owned))
		Add(x, sums, copies, width)
		for i, sum := range sums {
			want := 0.0
			for rank := range ranks {
				if wants(rank, me, i/width) {
					want += float64(owned[i])
				}
			}
			expect(sum == want, "sum %d of width %d is %v, not %v", i, width, sum, want)
		}
	}
}
