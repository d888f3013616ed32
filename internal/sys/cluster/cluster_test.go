package cluster

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"localsgd/collective"
	"localsgd/internal/sys/fault"
	"localsgd/internal/testbed"
)

// Under a launcher the test binary plays one rank, and prints what it learns.
func TestMain(m *testing.M) {
	if collective.DetectLauncher().Name == "" {
		m.Run()
		return
	}
	comm, err := collective.Open(collective.Auto)
	if err != nil {
		panic(err)
	}
	defer comm.Close()
	mine := []error{nil, fault.Errorf(fault.Interrupted, "100%% of rank %d", 1), errors.New("rank 2")}[comm.Rank()]
	agreed := Agree(comm, mine)
	onRoot := OnRoot(comm, func() error { return fault.Input("from rank %d", comm.Rank()) })
	squares := Gather(comm, make([]int, comm.Rank()*comm.Rank()))
	fmt.Println(Agree(comm, nil), agreed, fault.Code(agreed), onRoot, fault.Code(onRoot), squares, FromRoot(comm, comm.Rank()),
		len(Locate(comm)))
}

func TestRanksAgreeOnOneError(t *testing.T) {
	testbed.Need(t, testbed.Launcher())
	got := testbed.Start(t, testbed.Program(t, "", testbed.Launcher(), "-n", "3", os.Args[0])).Wait()
	if want := strings.Repeat("<nil> 100% of rank 1 75 from rank 0 2 [[] [0] [0 0 0 0]] 0 3\n", 3); got.Stdout != want || got.Code != 0 {
		t.Errorf("got %+v, want %s", got, want)
	}
}

func TestSharesAreEvenAndHolderInvertsThem(t *testing.T) {
	for n := range 40 {
		for holders := 1; holders < 12; holders++ {
			next := 0
			for holder := range holders {
				first, end := Share(n, holder, holders)
				if size := end - first; first != next || size != n/holders && size != n/holders+1 {
					t.Fatalf("Share(%d, %d, %d) = %d, %d", n, holder, holders, first, end)
				}
				for ; next < end; next++ {
					if got := Holder(next, n, holders); got != holder {
						t.Fatalf("Holder(%d, %d, %d) = %d, want %d", next, n, holders, got, holder)
					}
				}
			}
			if next != n {
				t.Fatalf("%d holders cover %d of %d", holders, next, n)
			}
		}
	}
	if _, end := Share(int64(1)<<62, 4095, 4096); end != 1<<62 {
		t.Errorf("the last of many shares ends at %d", end)
	}
}

func TestLayout(t *testing.T) {
	bound := Layout{{"b", []int{0}}, {"a", []int{0, 1}}, {"b", []int{1}}}
	if ranks, cpus := bound.OnHost("b"); ranks != 2 || cpus != 2 || bound.Oversubscribed() || bound.Threads(0) != 1 {
		t.Errorf("two ranks bound to a core each: %d ranks, %d cores, %d threads", ranks, cpus, bound.Threads(0))
	}
	if hosts := bound.Hosts(); !slices.Equal(hosts, []string{"b", "a"}) {
		t.Errorf("hosts %v", hosts)
	}
	if crowded := slices.Concat(bound, Layout{{"b", []int{0, 1}}}); !crowded.Oversubscribed() || crowded.Threads(3) != 1 {
		t.Error("three ranks on two cores are not oversubscribed")
	}
}

func TestForEachDoesEverythingOnce(t *testing.T) {
	for _, n := range []int{0, 1, 3, 1000} {
		done := make([]int, n)
		ForEach(n, 4, func(i int) { done[i]++ })
		if slices.ContainsFunc(done, func(times int) bool { return times != 1 }) {
			t.Errorf("%v", done)
		}
	}
}

func TestAPanicOnAThreadReachesTheCaller(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, "thread 2 broke") {
			t.Errorf("recovered %q", cause)
		}
	}()
	OnThreads(3, func(thread int) {
		if thread == 2 {
			panic("thread 2 broke")
		}
	})
}

// slowPeers is rank 0 of a job in which every Allreduce takes a while.
type slowPeers struct {
	collective.Comm
	wait time.Duration
}

func (*slowPeers) Size() int                            { return 2 }
func (s *slowPeers) Allreduce([]float64, collective.Op) { time.Sleep(s.wait) }

func TestWatchdogMindsOnlyOneLongWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peers := &slowPeers{Comm: collective.Solo(), wait: 59 * time.Second}
		var alarm atomic.Value
		watched := Watch(peers, time.Minute, func() int64 { return 12 }, func(err error) { alarm.Store(err.Error()) })
		defer watched.Close()
		for range 3 {
			watched.Allreduce(nil, collective.Sum)
		}
		if time.Sleep(time.Hour); alarm.Load() != nil {
			t.Fatalf("short waits and a long computation gave: %v", alarm.Load())
		}
		peers.wait = 61 * time.Second
		watched.Allreduce(nil, collective.Sum)
		if got := fmt.Sprint(alarm.Load()); !strings.Contains(got, "stuck in round 12") {
			t.Errorf("a long wait gave: %s", got)
		}
	})
}
