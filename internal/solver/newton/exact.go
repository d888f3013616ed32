package newton

import (
	"math"
	"time"

	"localsgd/kernels/blas"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/gonum"

	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/random"
	"localsgd/kernels/matrix"
)

// widestHessian is the most unknowns whose Hessian is ever formed. It then takes 35 MB.
const widestHessian = 2048 + 64

func hessianSize(m *matrix.Matrix) int { return (m.Features + 1) * m.Outputs }

func (s *Solver) narrow() bool { return hessianSize(s.scores.Matrix) <= widestHessian }

// formHessian sums the Hessian at the last gradient over about so many rows, and factors
// it. Fewer than all are drawn by their share of its trace.
func (s *Solver) formHessian(rows float64) {
	size, density := hessianSize(s.scores.Matrix), math.Inf(1)
	if rows < s.facts.rows {
		density = rows / s.facts.rows * inverseOrZero(s.meanShare())
	}
	const mostNumbers = 1 << 23 // in the threads' copies together
	threads := max(1, min(s.engine.Threads, mostNumbers/(size*size), int(s.hessianCost(rows)/float64(s.engine.Comm.Size())/threadCost)))
	parts := make([][]float64, threads)
	cluster.OnThreads(threads, func(thread int) {
		hessian := s.scores.NewHessian()
		for i := range s.scores.Shards {
			s.addShard(hessian, i, thread, threads, density)
		}
		parts[thread] = hessian.Sums()
	})
	sums := parts[0]
	for _, part := range parts[1:] {
		floats.Add(sums, part)
	}
	matrix.SumTriangles(s.engine.Comm, sums, size)
	defer s.timeUnshared(time.Now())
	floats.Scale(1/s.facts.rows, sums)
	s.holdIntercepts(sums, size)
	if s.isLasso() {
		s.lasso.hessian = sums
	} else {
		eachWeight(s.scores.Matrix, func(unknown, _ int) { sums[unknown*(size+1)] += s.engine.L2 })
		s.exact = factor(sums, size)
	}
	s.Passes += min(1, rows/s.facts.rows)
}

// addShard adds one thread's share of a shard's rows.
func (s *Solver) addShard(hessian *matrix.Hessian, shard, thread, threads int, density float64) {
	rows, curvature := s.scores.Shards[shard], &s.scores.Curvatures[shard]
	first, end := cluster.Share(rows.Len(), (thread+shard)%threads, threads)
	draws := random.Keyed(s.Seed, hessianKey, uint64(s.FirstWorker+shard), uint64(s.History.Rounds))
	draws.Skip(uint64(first))
	const chunk = 8192
	drawn, picks := make([]uint32, min(chunk, end-first)), []matrix.Pick(nil)
	for ; first < end; first += chunk {
		shares := curvature.Shares.Each[first:min(first+chunk, end)]
		picks = picks[:0]
		for _, i := range drawn[:drawRows(drawn, shares, density, &draws)] {
			if row := first + int(i); curvature.Largest[row] > 0 {
				picks = append(picks, matrix.Pick{Row: row, Factor: 1 / min(1, chanceOf(shares[i], density))})
			}
		}
		hessian.Add(rows, picks, curvature.Curvature)
	}
}

// chanceOf is that of drawing a row with some share of the trace. An infinite density draws all.
func chanceOf(share float32, density float64) float64 {
	if density > math.MaxFloat64 {
		return 1
	}
	return density * float64(share)
}

// drawRows lists the places of the shares that are drawn, and counts them. It has no branch on a draw.
func drawRows(drawn []uint32, shares []float32, density float64, draws *random.Stream) (n int) {
	stream := *draws
	for i, share := range shares {
		drawn[n] = uint32(i)
		if uniform(&stream) < chanceOf(share, density) {
			n++
		}
	}
	*draws = stream
	return n
}

// holdIntercepts cuts the intercepts loose if they are held at zero.
func (s *Solver) holdIntercepts(hessian []float64, size int) {
	width := s.scores.Features + 1
	for j := width - 1; j < size && !s.engine.Intercept; j += width {
		for i := range size {
			hessian[min(i, j)*size+max(i, j)] = 0
		}
	}
}

// eachWeight visits the weights by their place in a Hessian, and in a vector.
func eachWeight(m *matrix.Matrix, visit func(unknown, index int)) {
	for output := range m.Outputs {
		for feature := range m.Features {
			visit(output*(m.Features+1)+feature, m.Index(feature, output))
		}
	}
}

// exactDirection solves Newton's equation with the last Hessian that was formed, and
// also returns the fall that the solution promises.
func (s *Solver) exactDirection() (direction []float64, promise float64) {
	defer s.timeUnshared(time.Now())
	m := s.scores.Matrix
	x, direction := make([]float64, hessianSize(m)), make([]float64, m.Len)
	eachWeight(m, func(unknown, index int) { x[unknown] = -s.exactGradient[index] })
	s.exact.solve(x)
	eachWeight(m, func(unknown, index int) { direction[index] = x[unknown] })
	return direction, -floats.Dot(direction, s.exactGradient) / 2
}

// cholesky is a factored matrix: diag(1/scale) U'U diag(1/scale). Its numbers are U's
// square, row by row, and then the scales.
type cholesky struct {
	size    int
	numbers []float64
}

// factor takes a positive semidefinite matrix by its upper triangle. Collinear columns make
// that singular, so it is scaled to a unit diagonal, and as little is added as will do.
func factor(upper []float64, size int) *cholesky {
	c := &cholesky{size, make([]float64, size*(size+1))}
	u, scale := c.numbers[:size*size], c.numbers[size*size:]
	for j := range scale {
		scale[j] = inverseOrZero(math.Sqrt(max(0, upper[j*(size+1)])))
	}
	for damping := 1e-13; damping < 1; damping *= 100 {
		for j := range size {
			for k := j + 1; k < size; k++ {
				u[j*size+k] = scale[j] * upper[j*size+k] * scale[k]
			}
			u[j*(size+1)] = 1 + damping
		}
		if factorInPlace(u, size) {
			return c
		}
	}
	clear(u) // only the diagonal can be trusted
	for j := range size {
		u[j*(size+1)] = 1
	}
	return c
}

// factorInPlace is LAPACK's blocked method on the linked BLAS, which gonum's own would not use.
func factorInPlace(a []float64, n int) bool {
	const block = 64
	for j := 0; j < n; j += block {
		width, corner := min(block, n-j), a[j*(n+1):]
		if !(gonum.Implementation{}).Dpotf2(blas.Upper, width, corner, n) {
			return false
		}
		if rest := n - j - width; rest > 0 {
			blas.Dtrsm(blas.Left, blas.Upper, blas.Trans, blas.NonUnit, width, rest, 1, corner, n, corner[width:], n)
			blas.Dsyrk(blas.Upper, blas.Trans, rest, width, -1, corner[width:], n, 1, corner[width*(n+1):], n)
		}
	}
	return true
}

func (c *cholesky) solve(x []float64) {
	u, scale := c.numbers[:c.size*c.size], c.numbers[c.size*c.size:]
	floats.Mul(x, scale)
	blas.Dtrsv(blas.Upper, blas.Trans, blas.NonUnit, c.size, u, c.size, x, 1)
	blas.Dtrsv(blas.Upper, blas.NoTrans, blas.NonUnit, c.size, u, c.size, x, 1)
	floats.Mul(x, scale)
}
