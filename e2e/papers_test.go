package e2e

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
)

// paper is the experiments as plain loops from their papers, which share no code with the product.
// A row ends in the intercept's constant 1, and a model has the weights of each output side by side.
type paper struct {
	x       [][]float64
	class   []int
	outputs int
	// shards lists each worker's rows.
	shards [][]int

	steps, length, batch int
	rate                 func(j float64) float64
	momentum             float64
	last                 bool // the model is the last consensus, and not the mean of the second half

	prox     float64
	scaffold bool
	overlap  bool
	// shorten is what a message keeps of a vector. With twice, the mean is shortened too.
	shorten func(v []float64) []float64
	twice   bool
	// hosts lists each host's workers.
	hosts      [][]int
	nodeRounds int
	// chosen gives the weights of the workers that take part in a round, if not all do.
	chosen func(round int) map[int]float64
}

// paperFlags go with [newPaper].
const paperFlags = "train data.svm --out run --force --partition column:qid --workers 4 --sampling cyclic --scale none --l2 0.01 --step 0.05 --schedule 23 --steps 300 "

// newPaper writes data.svm, with clients that differ in size and in their labels. The largest comes first.
func newPaper(d workdir, features, classes int, density float64, sizes ...int) paper {
	p := paper{outputs: classes, steps: 300, length: 23, batch: 1, nodeRounds: 1, rate: func(float64) float64 { return 0.05 }, shards: make([][]int, len(sizes))}
	if classes == 2 {
		p.outputs = 1
	}
	var clients []int
	for client, size := range sizes {
		clients = append(clients, slices.Repeat([]int{client}, size)...)
	}
	draws := rand.New(rand.NewPCG(3, 4))
	draws.Shuffle(len(clients), func(i, j int) { clients[i], clients[j] = clients[j], clients[i] })
	var text strings.Builder
	for i, client := range clients {
		x, class := make([]float64, features+1), client%classes
		if draws.Float64() < 0.3 {
			class = draws.IntN(classes)
		}
		fmt.Fprintf(&text, "%d qid:%d", class, 100+client)
		for k := range features {
			if draws.Float64() < density || i == 0 {
				x[k] = math.Round(draws.NormFloat64()*16+float64(class*(k%3))) / 64
				fmt.Fprintf(&text, " %d:%v", k+1, x[k])
			}
		}
		text.WriteByte('\n')
		x[features] = 1
		p.x, p.class, p.shards[client] = append(p.x, x), append(p.class, class), append(p.shards[client], i)
	}
	d.write("data.svm", text.String())
	return p
}

func (p paper) lossFlag() string {
	if p.outputs > 1 {
		return "--loss softmax "
	}
	return "--loss logistic "
}

func (p paper) zeros() []float64 { return make([]float64, len(p.x[0])*p.outputs) }

func (p paper) share(worker int) float64 { return float64(len(p.shards[worker])) / float64(len(p.x)) }

// gradient is that of the penalised mean loss of some rows.
func (p paper) gradient(theta []float64, rows []int) []float64 {
	g, weights := p.zeros(), len(theta)-p.outputs
	for _, i := range rows {
		slopes := make([]float64, p.outputs)
		for k, w := range theta {
			slopes[k%p.outputs] += w * p.x[i][k/p.outputs]
		}
		if p.outputs == 1 {
			slopes[0] = 1/(1+math.Exp(-slopes[0])) - float64(p.class[i])
		} else {
			total := floats.LogSumExp(slopes)
			for k := range slopes {
				slopes[k] = math.Exp(slopes[k] - total)
			}
			slopes[p.class[i]]--
		}
		for k := range g {
			g[k] += slopes[k%p.outputs] * p.x[i][k/p.outputs] / float64(len(rows))
		}
	}
	floats.AddScaled(g[:weights], textbookL2, theta[:weights])
	return g
}

func difference(a, b []float64) []float64 { return floats.SubTo(make([]float64, len(a)), a, b) }

func (p paper) train() []float64 {
	each := func() (vectors [][]float64) {
		for range p.shards {
			vectors = append(vectors, p.zeros())
		}
		return vectors
	}
	y, variates, errors, sent := each(), each(), each(), each()
	x, c, velocity, meanError, late, tail := p.zeros(), p.zeros(), p.zeros(), p.zeros(), p.zeros(), p.zeros()
	for round, done := 0, 0; done < p.steps; round++ {
		weights := map[int]float64{}
		for w := range y {
			weights[w] = p.share(w)
		}
		if p.chosen != nil {
			weights = p.chosen(round)
		}
		length, rates := min(p.length, p.steps-done), 0.0
		for part, parts := 0, min(p.nodeRounds, length); part < parts; part++ {
			for _, host := range p.hosts[:min(part, 1)*len(p.hosts)] {
				mean, total := p.zeros(), 0.0
				for _, w := range host {
					floats.AddScaled(mean, weights[w], y[w])
					total += weights[w]
				}
				for _, w := range host {
					floats.ScaleTo(y[w], 1/total, mean)
				}
			}
			for range (length + parts - 1 - part) / parts {
				done++
				rates += p.rate(float64(done))
				for w, weight := range weights {
					var rows []int
					for k := range p.batch {
						rows = append(rows, p.shards[w][((done-1)*p.batch+k)%len(p.shards[w])])
					}
					g := p.gradient(y[w], rows)
					floats.AddScaled(g, p.prox, difference(y[w], x))
					floats.Add(g, difference(c, variates[w]))
					floats.AddScaled(y[w], -p.rate(float64(done)), g)
					if done > p.steps/2 {
						floats.AddScaled(tail, weight/float64(p.steps-p.steps/2), y[w])
					}
				}
			}
		}
		if p.overlap {
			for w := range y {
				floats.Add(y[w], difference(late, sent[w]))
				copy(sent[w], y[w])
			}
			x = late
		}

		change, cChange := p.zeros(), p.zeros()
		for w := range y {
			weight, takesPart := weights[w]
			if !takesPart {
				continue
			}
			message := difference(y[w], x)
			if p.scaffold {
				next := difference(variates[w], c)
				floats.AddScaled(next, -1/rates, message)
				floats.AddScaled(cChange, p.share(w), difference(next, variates[w]))
				variates[w] = next
			}
			if p.shorten != nil {
				message = p.withFeedback(message, errors[w])
			}
			floats.AddScaled(change, weight, message)
		}
		if p.twice {
			change = p.withFeedback(change, meanError)
		}
		floats.Add(c, cChange)
		floats.AddScaledTo(velocity, change, p.momentum, velocity)
		x = floats.AddTo(p.zeros(), x, change)
		floats.AddScaled(x, p.momentum, velocity)
		late = x
		for w := 0; w < len(y) && !p.overlap; w++ {
			copy(y[w], x)
		}
	}
	if p.last {
		return x
	}
	return tail
}

func (p paper) withFeedback(v, unsent []float64) []float64 {
	floats.Add(unsent, v)
	message := p.shorten(slices.Clone(unsent))
	floats.Sub(unsent, message)
	return message
}

func singles(v []float64) []float64 {
	for i := range v {
		v[i] = float64(float32(v[i]))
	}
	return v
}

func levels(v []float64) []float64 {
	for block := range slices.Chunk(v, 256) {
		scale := floats.Norm(block, math.Inf(1)) / 127
		for i := range block {
			block[i] = scale * math.RoundToEven(block[i]/cmp.Or(scale, 1))
		}
	}
	return v
}

func largestTenth(v []float64) []float64 {
	order := make([]int, len(v))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(math.Abs(v[b]), math.Abs(v[a])) })
	for _, i := range order[(len(v)+5)/10:] {
		v[i] = 0
	}
	return v
}
