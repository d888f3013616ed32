package step

import (
	"runtime"
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

// Lanes workers of a [Lockstep] step side by side. Their models fit the first-level cache if they are small.
const Lanes = 16

// Rule says which stepper the workers of a [Lockstep] follow. The zero value is [Stepper].
type Rule struct {
	// Deferred is [DeferredStepper].
	Deferred bool
	// AcceleratedSteps, if positive, is the length of a round of [AcceleratedStepper].
	AcceleratedSteps int64
}

// LaneLoss is a [Loss] with one output that can differentiate many rows at once.
type LaneLoss interface {
	// Slopes writes the derivatives of the weighted losses, and spoils the scores.
	Slopes(routines *simd.Elementwise, slopes, scores, labels, weights []float64)
}

// Lockstep takes the rounds of many workers that start from one model, on single sparse rows with a [LaneLoss].
//
// A worker's step waits for the one before, and thousands of models do not fit the cache. So a few workers at a time
// take their steps side by side, and only sums of their models are kept. Equal rates give them equal scales.
type Lockstep struct {
	rowWork
	config    Config
	rule      Rule
	workers   int
	loss      LaneLoss
	dense     simd.Routines
	itemBytes int

	// x and z are where the workers start. Each lane has an a and a b, as in [AcceleratedStepper]. All are laid out as points.
	x, z []float64
	a, b [Lanes][]float64
	scales
	// sumA and sumB are over all workers, and squares is the sum of their squared distances from x.
	sumA, sumB []float64
	squares    float64

	// ticks hold the visits in the order of their use, a step of all lanes each, and one holds a worker's.
	ticks [][Lanes]Visit
	one   []Visit
	// queue holds the rows of this tick and the next, and at says which this is.
	queue                           [2][Lanes]rows.Info
	at                              int
	scores, slopes, labels, weights [Lanes]float64
}

// NewLockstep returns workers at zero.
func NewLockstep(shard *rows.Shard, config Config, rule Rule, workers int) *Lockstep {
	s := &Lockstep{rowWork: newRowWork(shard, config), config: config, rule: rule, workers: workers}
	if s.loss, _ = config.Loss.(LaneLoss); s.loss == nil || !s.m.Sparse || config.Batch > 1 || shard.Spilled != nil {
		panic("step: a Lockstep takes single sparse rows in memory, with a LaneLoss")
	}
	s.dense, s.itemBytes = config.Tier.Set().F64, shard.Layout().ItemBytes()
	s.x, s.sumA = ownLines(s.m.Len+1), ownLines(s.m.Len+1)
	if s.accelerated() {
		s.z, s.sumB = ownLines(s.m.Len+1), ownLines(s.m.Len+1)
	}
	for lane := range Lanes {
		s.a[lane], s.b[lane] = ownLines(len(s.x)), ownLines(len(s.z))
	}
	return s
}

func (s *Lockstep) accelerated() bool { return s.rule.AcceleratedSteps > 0 }

func (s *Lockstep) point(vector []float64) point { return point{vector[:s.m.Len], vector[s.m.Len:]} }

// Round follows SetModel. Each worker takes a step for each rate, on the visits that fill
// writes for it. Only a round that is measured has a [Lockstep.Drift].
func (s *Lockstep) Round(rates []float64, fill func(worker int, visits []Visit), measured bool) {
	const ticksAtOnce = 64 // short rounds are laid out for many workers, to have something to prefetch
	atOnce := Lanes * max(1, ticksAtOnce/len(rates))
	for first := 0; first < s.workers; first += Lanes {
		if first%atOnce == 0 {
			s.layOut(first, min(atOnce, s.workers-first), len(rates), fill)
		}
		lanes := min(Lanes, s.workers-first)
		for lane := range lanes {
			copy(s.a[lane], s.x)
			copy(s.b[lane], s.z)
		}
		s.scales = scales{x: 1, z: 1}
		s.takeSteps(lanes, rates)
		s.collect(s.sumA, &s.a, lanes)
		s.collect(s.sumB, &s.b, lanes)
		for lane := 0; lane < lanes && measured; lane++ {
			s.measure(s.a[lane], s.b[lane])
		}
	}
	runtime.KeepAlive(s.shard)
}

// layOut lists some workers' visits, and queues the first. Spare lanes, and two ticks at the end, visit row 0.
func (s *Lockstep) layOut(first, workers, steps int, fill func(worker int, visits []Visit)) {
	ticks := (workers+Lanes-1)/Lanes*steps + 2
	s.ticks, s.one = slices.Grow(s.ticks[:0], ticks)[:ticks], slices.Grow(s.one[:0], steps)[:steps]
	clear(s.ticks)
	for i := range workers {
		fill(first+i, s.one)
		own := s.ticks[i/Lanes*steps:][:steps]
		for j, visit := range s.one {
			own[j][i%Lanes] = visit
		}
	}
	s.at = 0
	s.enqueue(0)
}

// enqueue fetches a tick's rows' labels and addresses, and asks for those of the next.
func (s *Lockstep) enqueue(tick int) {
	info, queue := s.shard.Info, &s.queue[tick%2]
	for lane, visit := range &s.ticks[tick] {
		queue[lane] = info[visit.Row]
	}
	for _, visit := range &s.ticks[tick+1] {
		simd.Prefetch(infoAddress(&info[visit.Row]), 1)
	}
}

func (s *Lockstep) takeSteps(lanes int, rates []float64) {
	var c Acceleration
	for j, rate := range rates {
		s.enqueue(s.at + 1)
		now, next := s.queue[s.at%2][:lanes], &s.queue[(s.at+1)%2]
		switch {
		case s.accelerated():
			if j == 0 || rate != rates[j-1] {
				c = Accelerate(rate, s.config.L2, s.rule.AcceleratedSteps)
			}
			s.stepAccelerated(now, next, rate, c)
		case s.rule.Deferred: // one step at the last rate, whose penalty is applied first
			if rate = rates[len(rates)-1]; j == 0 {
				s.shrink(lanes, rate, c)
			}
			s.stepPlain(now, next, rate/float64(len(rates)))
		default:
			s.stepPlain(now, next, rate)
		}
		s.at++
	}
}

// dot also asks for a later row.
func (s *Lockstep) dot(vector []float64, row, later *rows.Info) float64 {
	x := s.shard.Address(row)
	return s.m.Routines.SparseDot(&vector[0], x, int(row.Items), x, 0, s.shard.Address(later), int(later.Items)*s.itemBytes)
}

func (s *Lockstep) add(vector []float64, row *rows.Info, factor float64) {
	x := s.shard.Address(row)
	s.m.Routines.SparseAdd(&vector[0], x, int(row.Items), x, 0, x, 0, factor)
}

// differentiate turns the lanes' scores into their slopes.
func (s *Lockstep) differentiate(now []rows.Info) {
	visits := &s.ticks[s.at]
	for lane := range now {
		s.labels[lane], s.weights[lane] = now[lane].Label, now[lane].Weight*float64(visits[lane].Gain)
	}
	s.loss.Slopes(&s.m.Elementwise, s.slopes[:], s.scores[:], s.labels[:], s.weights[:])
}

func (s *Lockstep) stepPlain(now []rows.Info, next *[Lanes]rows.Info, rate float64) {
	intercept := s.m.Len
	for lane := range now {
		at, scale := s.a[lane], s.scales.x
		if s.rule.Deferred {
			at, scale = s.x, 1
		}
		s.scores[lane] = scale*s.dot(at, &now[lane], &next[lane]) + at[intercept]
	}
	s.differentiate(now)
	if !s.rule.Deferred {
		s.shrink(len(now), rate, Acceleration{})
	}
	onA, onIntercept := -rate/s.scales.x, -rate*s.config.InterceptRate
	for lane := range now {
		s.add(s.a[lane], &now[lane], onA*s.slopes[lane])
		s.a[lane][intercept] += onIntercept * s.slopes[lane]
	}
}

func (s *Lockstep) stepAccelerated(now []rows.Info, next *[Lanes]rows.Info, rate float64, c Acceleration) {
	intercept := s.m.Len
	s.mix(c)
	for lane := range now {
		a, b := s.a[lane], s.b[lane]
		a[intercept] += c.Mix * (b[intercept] - a[intercept])
		b[intercept] += c.Pull * (a[intercept] - b[intercept])
		s.scores[lane] = s.scales.x*s.dot(a, &now[lane], &next[lane]) + s.cross*s.dot(b, &now[lane], &rows.Info{}) + a[intercept]
	}
	s.differentiate(now)
	s.shrink(len(now), rate, c)
	onA, onB := s.factors(rate, c)
	for lane := range now {
		a, b, slope := s.a[lane], s.b[lane], s.slopes[lane]
		s.add(a, &now[lane], onA*slope)
		s.add(b, &now[lane], onB*slope)
		a[intercept] -= rate * s.config.InterceptRate * slope
		b[intercept] -= c.Gamma * s.config.InterceptRate * slope
	}
}

func (s *Lockstep) shrink(lanes int, rate float64, c Acceleration) {
	if !s.penalise(rate*s.config.L2, c) {
		return
	}
	for lane := range lanes {
		s.fold(s.a[lane][:s.m.Len], s.b[lane][:max(0, len(s.z)-1)])
	}
	s.scales = scales{x: 1, z: 1}
}

// collect adds the lanes' vectors to a sum, unless that is empty.
func (s *Lockstep) collect(sum []float64, vectors *[Lanes][]float64, lanes int) {
	for first := 0; first < lanes && len(sum) > 0; first += simd.BlockRows {
		for i := range simd.BlockRows {
			vector := vectors[min(first+i, lanes-1)]
			s.block.Now[i], s.block.OnV[i] = (*byte)(unsafe.Pointer(&vector[0])), float64(min(1, max(0, lanes-first-i)))
			sum[s.m.Len] += s.block.OnV[i] * vector[s.m.Len]
		}
		s.block.Later = s.block.Now
		s.dense.AddRows(&sum[0], s.m.Len, &s.block)
	}
}

// measure spoils a.
func (s *Lockstep) measure(a, b []float64) {
	weights := s.point(a).weights
	floats.Scale(s.scales.x, weights)
	if s.accelerated() {
		floats.AddScaled(weights, s.cross, s.point(b).weights)
	}
	floats.Sub(a, s.x)
	s.squares += floats.Dot(a, a)
}

// Model follows a round. It writes share times the sum of the workers' models to dst, or adds that.
func (s *Lockstep) Model(dst []float64, share float64, add bool) {
	if !add {
		clear(dst)
	}
	s.addPoint(dst, s.point(s.sumA), share*s.scales.x, share)
	if s.accelerated() {
		s.addPoint(dst, s.point(s.sumB), share*s.cross, 0)
	}
}

// SetModel gives all workers a model, and returns the squared length of its weights.
func (s *Lockstep) SetModel(model []float64) (squaredNorm float64) {
	start := s.point(s.x)
	s.setPoint(start, model)
	clear(s.sumA)
	clear(s.sumB)
	s.squares = 0
	return floats.Dot(start.weights, start.weights)
}

// AddAuxiliary follows a round. It adds share times the sum of the workers' z to dst.
func (s *Lockstep) AddAuxiliary(dst []float64, share float64) {
	s.addPoint(dst, s.point(s.sumB), share*s.scales.z, share)
}

// SetAuxiliary gives all workers a z.
func (s *Lockstep) SetAuxiliary(z []float64) { s.setPoint(s.point(s.z), z) }

// Drift is the sum of the workers' squared distances from a model, after a round that was measured.
func (s *Lockstep) Drift(model []float64) float64 {
	n, away := float64(s.workers), s.modelOf(s.point(s.x))
	moved := floats.ScaleTo(make([]float64, len(away)), -n, away)
	s.Model(moved, 1, true)
	floats.Sub(away, model)
	return max(0, s.squares+2*floats.Dot(moved, away)+n*floats.Dot(away, away))
}
