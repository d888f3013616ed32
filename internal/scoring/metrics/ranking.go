package metrics

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
)

// Point is a score, with the weights of the positive and of the negative rows that have it.
type Point struct{ Score, Positive, Negative float64 }

func (p *Point) weight() float64 { return p.Positive + p.Negative }

func (p *Point) add(other Point) {
	p.Positive, p.Negative = p.Positive+other.Positive, p.Negative+other.Negative
}

// Ranking is the points of all ranks in falling order of their scores, with equal scores
// joined. Each rank holds one stretch of it. All ranks call its methods together.
type Ranking struct {
	comm   collective.Comm
	points []Point
	// above sums the points of the ranks before this one.
	above, total Point
}

// Rank sorts the points of all ranks by a sample sort, and overwrites this rank's. No rank
// ends with much more than twice its share of the different scores.
func Rank(comm collective.Comm, points []Point) *Ranking {
	r := &Ranking{comm: comm, points: joinTies(sortFalling(points))}
	if comm.Size() > 1 {
		r.points = joinTies(sortFalling(exchange(comm, r.points)))
	}
	var mine Point
	for _, p := range r.points {
		mine.add(p)
	}
	for rank, sum := range cluster.Gather(comm, mine) {
		if rank == comm.Rank() {
			r.above = r.total
		}
		r.total.add(sum)
	}
	return r
}

// sortFalling orders the points by a radix sort on their scores' leading bits, which is
// several times as fast as comparing them, and compares only those that share these bits.
func sortFalling(points []Point) []Point {
	const digitBits, digits, fewPoints = 11, 3, 1 << 10
	const lowest = 64 - digits*digitBits
	falling := func(a, b Point) int { return cmp.Compare(b.Score, a.Score) }
	if len(points) < fewPoints {
		slices.SortFunc(points, falling)
		return points
	}
	spare := make([]Point, len(points))
	for shift := lowest; shift < 64; shift += digitBits {
		var places [1<<digitBits + 1]int
		for i := range points {
			places[fallingKey(points[i].Score)>>shift%(1<<digitBits)+1]++
		}
		for digit := 1; digit < len(places); digit++ {
			places[digit] += places[digit-1]
		}
		for _, p := range points {
			place := &places[fallingKey(p.Score)>>shift%(1<<digitBits)]
			spare[*place] = p
			*place++
		}
		points, spare = spare, points
	}
	for first, end := 0, 1; first < len(points); first, end = end, end+1 {
		for end < len(points) && fallingKey(points[end].Score)>>lowest == fallingKey(points[first].Score)>>lowest {
			end++
		}
		if end-first > 1 {
			slices.SortFunc(points[first:end], falling)
		}
	}
	return points
}

// fallingKey rises as the score falls. The two zeros are neighbours.
func fallingKey(score float64) uint64 {
	bits := math.Float64bits(score)
	return bits ^ ^uint64(int64(bits)>>63)>>1
}

// joinTies also drops the points that weigh nothing.
func joinTies(sorted []Point) []Point {
	joined := sorted[:0]
	for _, p := range sorted {
		if last := len(joined) - 1; last >= 0 && joined[last].Score == p.Score {
			joined[last].add(p)
		} else if p.weight() > 0 {
			joined = append(joined, p)
		}
	}
	return joined
}

// exchange sends each of some sorted points to the rank whose range of scores holds it.
func exchange(comm collective.Comm, sorted []Point) (received []Point) {
	const samplesARank = 32
	ranks, count := comm.Size(), []float64{float64(len(sorted))}
	comm.Allreduce(count, collective.Sum)
	// A rank starts at a place of its own, or the samples of like ranks would bunch.
	stride := max(1, int(count[0])/(samplesARank*ranks))
	var mine []float64
	for i := stride * comm.Rank() / ranks; i < len(sorted); i += stride {
		mine = append(mine, sorted[i].Score)
	}
	samples := slices.Concat(cluster.Gather(comm, mine)...)
	slices.Sort(samples)
	send, receive := make([][]byte, ranks), make([][]byte, ranks)
	for rank := range send {
		end := len(sorted)
		if rank < ranks-1 && len(samples) > 0 {
			least := samples[len(samples)*(ranks-1-rank)/ranks]
			end, _ = slices.BinarySearchFunc(sorted, least, func(p Point, least float64) int { return cmp.Compare(least, p.Score) })
		}
		send[rank], sorted = bytesOf(sorted[:end]), sorted[end:]
	}
	comm.Alltoall(send, receive)
	size := 0
	for _, part := range receive {
		size += len(part)
	}
	received = make([]Point, size/pointBytes)
	room := bytesOf(received)
	for _, part := range receive {
		room = room[copy(room, part):]
	}
	return received
}

const pointBytes = int(unsafe.Sizeof(Point{}))

func bytesOf(points []Point) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(points))), len(points)*pointBytes)
}

// each visits this rank's points, with the sum of all that score higher.
func (r *Ranking) each(visit func(p, above Point)) {
	above := r.above
	for _, p := range r.points {
		visit(p, above)
		above.add(p)
	}
}

// Areas returns the AUC, which is the chance that a positive row scores above a negative
// one with ties counted as half, and the area under the curve of precision against recall,
// which is the mean precision at the positive rows. Both are NaN unless both classes are there.
func (r *Ranking) Areas() (auc, averagePrecision float64) {
	if r.total.Positive == 0 || r.total.Negative == 0 {
		return math.NaN(), math.NaN()
	}
	sums := make([]float64, 2)
	r.each(func(p, above Point) {
		sums[0] += p.Negative * ((above.Positive + p.Positive/2) / r.total.Positive)
		sums[1] += p.Positive * ((above.Positive + p.Positive) / (above.weight() + p.weight()))
	})
	r.comm.Allreduce(sums, collective.Sum)
	return min(1, sums[0]/r.total.Negative), min(1, sums[1]/r.total.Positive)
}

// Cut is what comes of calling the rows positive that score above Threshold, which lies
// halfway between two scores.
type Cut struct{ Threshold, Recall, FalsePositiveRate, Precision float64 }

// cuts lists exact points of the ROC and precision curves, in falling order of the threshold.
// Between two of them lies one score, or less than 1% of each class.
func (r *Ranking) cuts() []Cut {
	const cells = 100
	if r.total.Positive == 0 || r.total.Negative == 0 {
		return nil
	}
	cell := func(sum Point) int {
		return int(cells*sum.Positive/r.total.Positive) + int(cells*sum.Negative/r.total.Negative)
	}
	var cuts []Cut
	above, afterLast := r.above, r.nextScore()
	for i, p := range r.points {
		through := above
		through.add(p)
		next, lower := through, afterLast
		if i+1 < len(r.points) {
			next.add(r.points[i+1])
			lower = r.points[i+1].Score
		}
		if above.weight() == 0 || i+1 == len(r.points) || cell(above) != cell(next) {
			cuts = append(cuts, Cut{p.Score/2 + lower/2, min(1, through.Positive/r.total.Positive),
				min(1, through.Negative/r.total.Negative), through.Positive / through.weight()})
		}
		above = through
	}
	return slices.Concat(cluster.Gather(r.comm, cuts)...)
}

// nextScore is the highest of the later ranks.
func (r *Ranking) nextScore() float64 {
	highest := math.Inf(-1)
	if len(r.points) > 0 {
		highest = r.points[0].Score
	}
	return slices.Max(append(cluster.Gather(r.comm, highest)[r.comm.Rank()+1:], math.Inf(-1)))
}

// binEdges returns the highest score of each of some bins of about equal weight, rising.
// Equal scores share a bin, so one may be empty, and then has the edge of the last.
func (r *Ranking) binEdges(bins int, rows float64) []float64 {
	// The span runs from the first row to the last, as between a sample's percentiles.
	span := r.total.weight() * (1 - 1/max(2, rows))
	edges := slices.Repeat([]float64{math.Inf(-1)}, bins)
	r.each(func(p, above Point) {
		const rounding = 1e-9
		below := r.total.weight() - above.weight() - p.weight()
		bin := max(0, min(bins-1, int(float64(bins)*below/span-rounding)))
		edges[bin] = max(edges[bin], p.Score)
	})
	r.comm.Allreduce(edges, collective.Max)
	for bin := 1; bin < bins; bin++ {
		edges[bin] = max(edges[bin], edges[bin-1])
	}
	return edges
}
