package metrics

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
)

// byPairs follows the definitions, in quadratic time.
func byPairs(points []Point) (auc, averagePrecision float64) {
	var total Point
	for _, p := range points {
		total.add(p)
		var atLeast Point
		for _, q := range points {
			if q.Score >= p.Score {
				atLeast.add(q)
			}
			if p.Score > q.Score {
				auc += p.Positive * q.Negative
			} else if p.Score == q.Score {
				auc += p.Positive * q.Negative / 2
			}
		}
		if p.Positive > 0 {
			averagePrecision += p.Positive * atLeast.Positive / atLeast.weight()
		}
	}
	return auc / (total.Positive * total.Negative), averagePrecision / total.Positive
}

func TestAreasFollowTheirDefinitions(t *testing.T) {
	draws := rand.New(rand.NewPCG(1, 2))
	for name, score := range map[string]func(z float64) float64{
		"distinct":           func(z float64) float64 { return z },
		"tied, with -0":      math.Round,
		"constant":           func(float64) float64 { return 3 },
		"apart in last bits": func(z float64) float64 { return -1 + z*1e-14 },
		"of every size":      func(z float64) float64 { return math.Sinh(400 * z) },
	} {
		for _, rows := range []int{20, 2500} {
			points := make([]Point, rows)
			for i := range points {
				share, weight := float64(i%3)/2, float64(draws.IntN(4))*draws.Float64()
				points[i] = Point{score(draws.NormFloat64() + share), weight * share, weight * (1 - share)}
			}
			wantAUC, wantPrecision := byPairs(points)
			auc, precision := Rank(collective.Solo(), slices.Clone(points)).Areas()
			if !(math.Abs(auc-wantAUC) < 1e-11 && math.Abs(precision-wantPrecision) < 1e-11) {
				t.Errorf("%d scores, %s: got %v and %v, want %v and %v", rows, name, auc, precision, wantAUC, wantPrecision)
			}
		}
	}
}

func TestOneClassHasNoAreas(t *testing.T) {
	if auc, precision := Rank(collective.Solo(), []Point{{1, 1, 0}, {2, 3, 0}}).Areas(); !math.IsNaN(auc) || !math.IsNaN(precision) {
		t.Errorf("got %v and %v", auc, precision)
	}
}

// goroutineRank is a rank of a job within the test, so that what each holds can be seen.
type goroutineRank struct {
	collective.Comm
	rank int
	// mail is indexed by sender and then by receiver.
	mail [][]chan []byte
}

func (g goroutineRank) Rank() int { return g.rank }
func (g goroutineRank) Size() int { return len(g.mail) }

func (g goroutineRank) Alltoall(send, receive [][]byte) {
	for other := range g.mail {
		g.mail[g.rank][other] <- slices.Clone(send[other])
	}
	for other := range g.mail {
		receive[other] = <-g.mail[other][g.rank]
	}
}

func (g goroutineRank) Allgather(data []byte) [][]byte {
	all := make([][]byte, g.Size())
	g.Alltoall(slices.Repeat([][]byte{data}, g.Size()), all)
	return all
}

// Allreduce only sums.
func (g goroutineRank) Allreduce(values []float64, _ collective.Op) {
	all := cluster.Gather(g, values)
	clear(values)
	for _, part := range all {
		floats.Add(values, part)
	}
}

func TestRanksShareTheScoresEvenly(t *testing.T) {
	const ranks, each = 7, 3000
	mail := make([][]chan []byte, ranks)
	for from := range mail {
		for range ranks {
			mail[from] = append(mail[from], make(chan []byte, 1))
		}
	}
	for name, score := range map[string]func(rank int, z float64) float64{
		"alike":       func(_ int, z float64) float64 { return z },
		"sorted":      func(rank int, z float64) float64 { return float64(100*rank) + z },
		"skewed":      func(_ int, z float64) float64 { return math.Exp(20 * z) },
		"mostly tied": func(_ int, z float64) float64 { return max(1, z) },
	} {
		draws, points := rand.New(rand.NewPCG(3, 4)), make([]Point, ranks*each)
		for i := range points {
			share := float64(i % 2)
			points[i] = Point{score(i/each, draws.NormFloat64()+share), share, 1 - share}
		}
		whole := Rank(collective.Solo(), slices.Clone(points))
		want, _ := whole.Areas()
		var group sync.WaitGroup
		for rank := range ranks {
			group.Go(func() {
				r := Rank(goroutineRank{rank: rank, mail: mail}, points[rank*each:][:each])
				if auc, _ := r.Areas(); !(math.Abs(auc-want) < 1e-12) || len(r.points) > 2*len(whole.points)/ranks {
					t.Errorf("%s: rank %d holds %d of %d scores, and has the AUC %v for %v", name, rank, len(r.points), len(whole.points),
						auc, want)
				}
			})
		}
		group.Wait()
	}
}
