package partition

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/load/packed"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/random"
)

// Keys that keep the draws of the uneven partitions apart from the others of the same seed.
const (
	proportionsKey = iota + 3<<32
	shuffleKey
	clientKey
)

// skewLabels shares out each class among the workers in proportions that are drawn from a
// symmetric Dirichlet distribution, as Yurochkin et al. (2019) do.
func (p *Plan) skewLabels(staged *packed.Stage, s *schema.Schema) {
	classes, classOf := labelStrata(staged, s)
	order := countInOrder(staged, 1, classOf)
	portions, sizes := make([][]portion, classes), make([]int64, p.Workers)
	for class := range portions {
		draws := random.Keyed(p.Seed, proportionsKey, uint64(class))
		portions[class] = apportion(order.totals[uint32(class)], dirichlet(p.Kind.alpha(), p.Workers, rand.New(&draws)))
		for _, part := range portions[class] {
			sizes[part.worker] += part.rows
		}
	}
	if empty := fillEmptyShards(portions, sizes); empty > 0 {
		p.Note("--partition %s drew no rows for %d of the %d workers; each of them gets one row", p.Kind, empty, p.Workers)
	}
	ends := make([][]int64, classes)
	for class, list := range portions {
		end := int64(0)
		for _, part := range list {
			end += part.rows
			ends[class] = append(ends[class], end)
		}
	}
	order.each(func(r packed.Row, class uint32, earlier int64) {
		own := ends[class]
		place := permuted(earlier, own[len(own)-1], uint64(random.Keyed(p.Seed, shuffleKey, uint64(class))))
		r.Worker = uint32(portions[class][sort.Search(len(own), func(i int) bool { return own[i] > place })].worker)
	})
}

// labelStrata returns each row's class or, for quantities, the tenth of the labels that it lies in.
func labelStrata(staged *packed.Stage, s *schema.Schema) (count int, of func(packed.Row) uint32) {
	if s.Task != schema.Regression {
		return len(s.Labels), func(r packed.Row) uint32 { return uint32(s.Class(r.Label)) }
	}
	const parts, sampled = 10, 4096
	var labels []float64
	every := int64(math.Ceil(float64(staged.TrainingRows()) / sampled))
	staged.EachTraining(func(number int64, r packed.Row) {
		if number%every == 0 {
			labels = append(labels, r.Label)
		}
	})
	labels = slices.Concat(cluster.Gather(staged.Comm, labels)...)
	slices.Sort(labels)
	tops := make([]float64, parts-1)
	for i := range tops {
		tops[i] = labels[((i+1)*len(labels)-1)/parts]
	}
	return parts, func(r packed.Row) uint32 {
		part, _ := slices.BinarySearch(tops, r.Label)
		return uint32(part)
	}
}

// portion is what one worker gets of a class.
type portion struct {
	worker int
	rows   int64
}

// apportion rounds the running sum, so that every portion is within a row of its share.
func apportion(rows int64, shares []float64) (portions []portion) {
	given := int64(0)
	floats.CumSum(shares, shares)
	for worker, sum := range shares {
		if end := int64(math.Round(float64(rows) * (sum / shares[len(shares)-1]))); end > given {
			portions, given = append(portions, portion{worker, end - given}), end
		}
	}
	return portions
}

// fillEmptyShards takes a row from each portion in turn whose worker can spare one, and counts
// the workers that needed it. There are at least as many rows as workers.
func fillEmptyShards(portions [][]portion, sizes []int64) (filled int) {
	for empty := slices.Index(sizes, 0); empty >= 0; {
		for class := range portions {
			for i := 0; i < len(portions[class]) && empty >= 0; i++ {
				if from := &portions[class][i]; from.rows > 0 && sizes[from.worker] > 1 {
					from.rows, sizes[from.worker] = from.rows-1, sizes[from.worker]-1
					portions[class], sizes[empty], filled = append(portions[class], portion{empty, 1}), 1, filled+1
					empty = slices.Index(sizes, 0)
				}
			}
		}
	}
	return filled
}

// dirichlet draws n proportions, up to a common factor. It works with logarithms, since at a
// small alpha all the gamma variates may be below the smallest float64.
func dirichlet(alpha float64, n int, draws *rand.Rand) []float64 {
	shares := make([]float64, n)
	for i := range shares {
		shares[i] = math.Log(gamma(alpha+1, draws)) + math.Log(1-draws.Float64())/alpha
	}
	top := floats.Max(shares)
	for i := range shares {
		shares[i] = math.Exp(shares[i] - top)
	}
	return shares
}

// gamma is the method of Marsaglia and Tsang, for a shape of at least 1. Checkpoints depend on
// its draws, so it is not left to a library that may change its method.
func gamma(shape float64, draws *rand.Rand) float64 {
	d := shape - 1.0/3
	for {
		x := draws.NormFloat64()
		v := math.Pow(1+x/math.Sqrt(9*d), 3)
		if v > 0 && math.Log(draws.Float64()) < x*x/2+d*(1-v+math.Log(v)) {
			return d * v
		}
	}
}

// permuted is the image of i under a random permutation of [0, n) that needs no table: a
// Feistel network on the next even number of bits, applied until the result is in range.
func permuted(i, n int64, key uint64) int64 {
	half := (bits.Len64(uint64(n-1)) + 1) / 2
	mask := uint64(1)<<half - 1
	for {
		left, right := uint64(i)>>half, uint64(i)&mask
		for round := range uint64(4) {
			left, right = right, left^uint64(random.Keyed(key+round<<32+right))&mask
		}
		i = int64(left<<half | right)
		if i < n {
			return i
		}
	}
}
