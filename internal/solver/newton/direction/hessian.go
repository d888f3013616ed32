package direction

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/objective"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/random"
	"localsgd/kernels/dense"
	"localsgd/kernels/matrix"
)

// withHessian is embedded by the ways that form the Hessian of a narrow model.
type withHessian struct {
	e *Equation
	hessianRule
}

func newWithHessian(e *Equation) withHessian {
	return withHessian{e, hessianRule{costs: e.Costs, rows: e.Rows, unknowns: float64(e.Scores.Unknowns())}}
}

// Plan pays if a Hessian should be formed, or one is at hand.
func (h *withHessian) Plan(at Progress) (Plan, bool) {
	plan := h.plan(at)
	if h.e.Engine.Loss.Kink != nil {
		plan = h.planForKinks(plan)
	}
	return plan, at.Steps == 0 && (plan.Effort > 0 || h.e.hessian != nil)
}

func (h *withHessian) State() (any, map[string]*[]float64) {
	return &h.savedHessianRule, map[string]*[]float64{HessianName: &h.e.hessian}
}

// HessianName is that of the losses' Hessian in a checkpoint.
const HessianName = "loss-hessian"

// form sums the losses' Hessian at the last gradient over the rows of a plan, if it has any.
func (h *withHessian) form(plan Plan) (formed bool) {
	e, rows := h.e, plan.Effort
	if rows == 0 {
		return false
	}
	h.invest(plan)
	size := e.Scores.Unknowns()
	worthwhile := int(h.work(rows) / float64(e.Engine.Comm.Size()) / tuning.ThreadWork)
	e.hessian = nil // so that the new one can take its memory
	e.hessian = e.sumHessian(e.Scores.Matrix, rows, max(1, min(e.Engine.Threads, tuning.HessianCopies/(size*size), worthwhile)))
	e.Passes += min(1, rows/e.Rows)
	return true
}

// sumHessian is the mean over all ranks' rows, from about so many of them. Fewer than all are drawn by their share of its trace.
func (e *Equation) sumHessian(m *matrix.Matrix, rows float64, threads int) []float64 {
	size, density := m.Unknowns(), math.Inf(1)
	if rows < e.Rows && e.Engine.Loss.Kink != nil && m == e.Scores.Matrix {
		density = e.favourCurvedRows()
	} else if rows < e.Rows {
		density = rows / e.Rows * dense.InverseOrZero(e.meanShare())
	}
	sums := objective.SumHessians(e.Engine.Comm, m, threads, func(h *matrix.Hessian, thread int) {
		for i := range e.Scores.Shards {
			e.addShard(h, i, thread, threads, density)
		}
	})
	floats.Scale(1/e.Rows, sums)
	// Intercepts that are held at 0 get rows and columns of zeros.
	width := size / e.Scores.Outputs
	for j := width - 1; j < size && !e.Engine.Intercept; j += width {
		for i := range size {
			sums[min(i, j)*size+max(i, j)] = 0
		}
	}
	return sums
}

// addShard adds one thread's share of a shard's rows.
func (e *Equation) addShard(hessian *matrix.Hessian, shard, thread, threads int, density float64) {
	rows, curvature := e.Scores.Shards[shard], &e.Scores.Curvatures[shard]
	first, end := cluster.Share(rows.Len(), (thread+shard)%threads, threads)
	draws := random.Keyed(e.Seed, hessianKey, uint64(e.FirstWorker+shard), uint64(e.Round))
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

// eachWeight visits the weights by their place in a Hessian, and in a vector.
func eachWeight(m *matrix.Matrix, visit func(unknown, index int)) {
	for output := range m.Outputs {
		for feature := range m.Features {
			visit(output*(m.Features+1)+feature, m.Index(feature, output))
		}
	}
}

// factorWithRidge factors the losses' Hessian with a ridge on its weights, and leaves that Hessian as it is.
func factorWithRidge(to *dense.Cholesky, m *matrix.Matrix, hessian []float64, l2 float64) {
	size := m.Unknowns()
	diagonal := make([]float64, size)
	eachWeight(m, func(j, _ int) { diagonal[j], hessian[j*(size+1)] = hessian[j*(size+1)], hessian[j*(size+1)]+l2 })
	to.Refactor(hessian, size)
	eachWeight(m, func(j, _ int) { hessian[j*(size+1)] = diagonal[j] })
}
