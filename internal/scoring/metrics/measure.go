package metrics

import (
	"errors"
	"math"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/objective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/rows"
)

// Judge says how scores are to be read.
type Judge struct {
	Comm collective.Comm
	Loss *loss.Loss
	// Cutoff is the score above which the second of two classes is predicted.
	Cutoff float64
}

// The reasons for which there are no figures.
var (
	ErrNoWeight = errors.New("every row has the weight 0")
	ErrOverflow = errors.New("the loss is too large for a 64-bit number")
)

// measurement is one rank's part in finding the figures.
type measurement struct {
	Judge
	Figures
	rows    tallies
	classes int
	weight  float64
}

// Measure finds the figures of all ranks' rows. All ranks call it together, and get the same answer.
func (j Judge) Measure(rows ...*Tally) (*Figures, error) {
	m := &measurement{Judge: j, rows: rows, classes: classesOf(j.Loss)}
	sums := m.sum(3, func(r *row, sums []float64) {
		sums[0], sums[1], sums[2] = sums[0]+1, sums[1]+r.weight, sums[2]+r.weight*r.loss
	})
	m.Rows, m.weight, m.Figures.Loss = int64(sums[0]), sums[1], sums[2]/sums[1]
	switch {
	case m.Rows == 0:
		return nil, ErrNoWeight
	case known(m.Figures.Loss) == nil:
		return nil, ErrOverflow
	}
	m.BaselineLoss = known(m.baseline())
	ranking := Rank(m.Comm, m.rows.points(func(r *row, _ []float64) (float64, float64) {
		if m.classes == 2 {
			return r.score, m.label(r)
		}
		return r.score, 0
	}))
	switch m.classes {
	case 0:
		m.regression()
	case 2:
		m.twoClasses(ranking)
	default:
		m.manyClasses()
	}
	if m.predictsMeans() {
		m.calibrate(ranking)
	}
	return &m.Figures, nil
}

// OfRows scores this rank's held-out rows with an engine, and measures the model on those of all ranks.
func OfRows(e *objective.Engine, shards []*rows.Shard, model []float64) (*Figures, error) {
	rows := 0
	for _, shard := range shards {
		rows += shard.Len()
	}
	tally := NewTally(&e.Loss, rows)
	e.Run(objective.Pass{Shards: shards, Model: model, Visit: func(r *objective.Row) {
		offset := 0.0
		if offsets := r.Shard.Offsets; offsets != nil {
			offset = offsets[r.Index]
		}
		tally.Set(r.Position, r.Scores, r.Label, r.Weight, offset)
	}})
	return Judge{Comm: e.Comm, Loss: &e.Loss}.Measure(tally)
}

// sum adds up n numbers over all ranks' rows.
func (m *measurement) sum(n int, add func(r *row, sums []float64)) []float64 {
	sums := make([]float64, n)
	for r := range m.rows.all {
		add(r, sums)
	}
	m.Comm.Allreduce(sums, collective.Sum)
	return sums
}

func (m *measurement) mean(of func(r *row) float64) float64 {
	return m.sum(1, func(r *row, sums []float64) { sums[0] += r.weight * of(r) })[0] / m.weight
}

// predictsMeans is false for a classifier that gives no probabilities, and for a model of a quantile.
func (m *measurement) predictsMeans() bool {
	return m.classes == 0 && m.Judge.Loss.Quantile == 0 || m.Judge.Loss.LogOdds
}

// prediction turns a row's score into what it expects of [measurement.label].
func (m *measurement) prediction(score float64) float64 {
	if m.classes == 2 && m.Judge.Loss.LogOdds {
		return 1 / (1 + math.Exp(-score))
	}
	return m.Judge.Loss.Link.Mean(score)
}

// label is a regression's own, the positive share of two classes, or 1 if the likeliest of more is right.
func (m *measurement) label(r *row) float64 {
	switch {
	case m.Judge.Loss.Task == schema.Binary:
		return (r.target + 1) / 2
	case m.classes <= 2:
		return r.target
	case r.target == float64(r.predicted):
		return 1
	}
	return 0
}

func (m *measurement) means() {
	m.MeanLabel = known(m.mean(m.label))
	if m.predictsMeans() {
		m.MeanPrediction = known(m.mean(func(r *row) float64 { return m.prediction(r.score) }))
	}
}

func (m *measurement) regression() {
	m.means()
	centre := m.mean(m.label)
	sums := m.sum(3, func(r *row, sums []float64) {
		residual := r.target - m.prediction(r.score)
		sums[0] += r.weight * residual * residual
		sums[1] += r.weight * math.Abs(residual)
		sums[2] += r.weight * (r.target - centre) * (r.target - centre)
	})
	m.RMSE, m.MAE = known(math.Sqrt(sums[0]/m.weight)), known(sums[1]/m.weight)
	// Labels that are all the same still differ from their rounded mean.
	const rounding = 1e-13
	if m.predictsMeans() && math.Sqrt(sums[2]/m.weight) > rounding*math.Abs(centre) {
		m.R2 = known(1 - sums[0]/sums[2])
	}
	if m.Quantile = m.Judge.Loss.Quantile; m.Quantile > 0 {
		m.Coverage = known(m.mean(func(r *row) float64 {
			if r.target <= r.score {
				return 1
			}
			return 0
		}))
	}
	if m.Judge.Loss.Likelihood() {
		m.Deviance = known(2 * m.Figures.Loss)
	}
	const sampleRows = 400
	stride, seen := (m.Rows+sampleRows-1)/sampleRows, int64(0)
	for r := range m.rows.all {
		if seen%stride == 0 {
			m.Sample = append(m.Sample, Outcome{m.prediction(r.score), r.target})
		}
		seen++
	}
	m.Sample = slices.Concat(cluster.Gather(m.Comm, m.Sample)...)
}

func (m *measurement) twoClasses(ranking *Ranking) {
	m.means()
	auc, averagePrecision := ranking.Areas()
	m.AUC, m.PRAUC, m.Cuts = known(auc), known(averagePrecision), ranking.cuts()
	for i := range m.Cuts {
		m.Cuts[i].Threshold = m.prediction(m.Cuts[i].Threshold)
	}
	cells := m.sum(4, func(r *row, cells []float64) {
		predicted, share := 0, m.label(r)
		if r.score > m.Cutoff {
			predicted = 1
		}
		cells[predicted] += r.weight * (1 - share)
		cells[2+predicted] += r.weight * share
	})
	m.Confusion, m.Accuracy = slices.Collect(slices.Chunk(cells, 2)), known((cells[0]+cells[3])/m.weight)
}

func (m *measurement) manyClasses() {
	m.Accuracy = known(m.mean(m.label))
	if m.classes > MaxClasses {
		return
	}
	cells := m.sum(m.classes*m.classes, func(r *row, cells []float64) { cells[int(r.target)*m.classes+int(r.predicted)] += r.weight })
	m.Confusion = slices.Collect(slices.Chunk(cells, m.classes))
	var aucs, averagePrecisions, present float64
	for class := range m.classes {
		auc, averagePrecision := Rank(m.Comm, m.rows.points(func(r *row, logOdds []float64) (float64, float64) {
			if int(r.target) == class {
				return logOdds[class], 1
			}
			return logOdds[class], 0
		})).Areas()
		if !math.IsNaN(auc) {
			aucs, averagePrecisions, present = aucs+auc, averagePrecisions+averagePrecision, present+1
		}
	}
	m.AUC, m.PRAUC = known(aucs/present), known(averagePrecisions/present)
}

func (m *measurement) calibrate(ranking *Ranking) {
	const bins, sumsEach = 10, 8
	edges := ranking.binEdges(bins, float64(m.Rows))
	sums := m.sum(bins*sumsEach, func(r *row, sums []float64) {
		bin, _ := slices.BinarySearch(edges, r.score)
		w, prediction, label := r.weight, m.prediction(r.score), m.label(r)
		residual := label - prediction
		for i, term := range [sumsEach]float64{1, w, w * prediction, w * label, w * w, w * w * residual, w * w * residual * residual, w * w * prediction * (1 - prediction)} {
			sums[bin*sumsEach+i] += term
		}
	})
	for s := range slices.Chunk(sums, sumsEach) {
		if s[0] == 0 {
			continue
		}
		bias := (s[3] - s[2]) / s[1]
		variance := max(0, s[6]-2*bias*s[5]+bias*bias*s[4])
		if m.classes > 0 { // a bin with no row of the rare class is not certain for that
			variance = max(variance, s[7])
		}
		bin := Bin{int64(s[0]), s[1], s[2] / s[1], s[3] / s[1], math.Sqrt(variance) / s[1]}
		if known(bin.StdError) == nil { // the squares overflow
			m.Calibration = nil
			return
		}
		m.Calibration = append(m.Calibration, bin)
	}
}
