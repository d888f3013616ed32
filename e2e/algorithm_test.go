package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// textbook is Local SGD as plain loops that share no code with the product. A row
// ends in the intercept's constant 1.
type textbook struct {
	x [][]float64
	y []float64

	workers, batch, steps int
	schedule              []int
	rate                  func(j float64) float64
	momentum              float64
	squared               bool
	average               string
}

const textbookL2 = 0.01

// newTextbook writes data.svm, with values that are exact in 32 bits.
func newTextbook(d workdir, rows, features int, density float64) textbook {
	b := textbook{workers: 1, batch: 1, steps: 1500, schedule: []int{1}, rate: func(float64) float64 { return 0.05 }, average: "tail"}
	draws := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for i := range rows {
		x := make([]float64, features+1)
		var pairs string
		for k := range features {
			if draws.Float64() < density || i == 0 {
				x[k] = math.Round(draws.NormFloat64()*32) / 64
				pairs += fmt.Sprintf(" %d:%v", k+1, x[k])
			}
		}
		y := math.Copysign(1, x[0]-x[1]+0.2+draws.NormFloat64()/2)
		x[features] = 1
		b.x, b.y = append(b.x, x), append(b.y, y)
		fmt.Fprintf(&text, "%v%s\n", y, pairs)
	}
	d.write("data.svm", text.String())
	return b
}

// step takes one gradient step on the mean loss of some rows.
func (b textbook) step(theta []float64, rate float64, rows []int) {
	gradient := make([]float64, len(theta))
	for _, i := range rows {
		z := floats.Dot(b.x[i], theta)
		slope := -b.y[i] / (1 + math.Exp(b.y[i]*z))
		if b.squared {
			slope = z - b.y[i]
		}
		floats.AddScaled(gradient, slope/float64(len(rows)), b.x[i])
	}
	last := len(theta) - 1
	floats.AddScaled(gradient[:last], textbookL2, theta[:last])
	floats.AddScaled(theta, -rate, gradient)
}

// miniBatchSGD has one model and no workers; with a batch of 1 it is serial SGD.
func (b textbook) miniBatchSGD(batch int) []float64 {
	theta := make([]float64, len(b.x[0]))
	for j := range b.steps {
		var rows []int
		for k := range batch {
			rows = append(rows, (j*batch+k)%len(b.x))
		}
		b.step(theta, b.rate(float64(j+1)), rows)
	}
	return theta
}

func (b textbook) localSGD() []float64 {
	size := len(b.x[0])
	consensus, velocity, sum, count := make([]float64, size), make([]float64, size), make([]float64, size), 0.0
	for round, done := 0, 0; done < b.steps; round++ {
		length := min(b.schedule[min(round, len(b.schedule)-1)], b.steps-done)
		mean := make([]float64, size)
		for p := range b.workers {
			theta, shard := slices.Clone(consensus), (len(b.x)-p+b.workers-1)/b.workers
			for j := done + 1; j <= done+length; j++ {
				var rows []int
				for k := range b.batch {
					rows = append(rows, ((j-1)*b.batch+k)%shard*b.workers+p)
				}
				if b.step(theta, b.rate(float64(j)), rows); b.average == "all" || j > b.steps/2 {
					floats.Add(sum, theta)
					count++
				}
			}
			floats.AddScaled(mean, 1/float64(b.workers), theta)
		}
		for k := range size {
			velocity[k] = b.momentum*velocity[k] + mean[k] - consensus[k]
			consensus[k] = mean[k] + b.momentum*velocity[k]
		}
		done += length
	}
	if b.average == "none" {
		return consensus
	}
	floats.Scale(1/count, sum)
	return sum
}

const byTheBook = "train data.svm --out run --partition round-robin --sampling cyclic --scale none --l2 0.01 --step 0.05 --steps 1500 "

func TestOneWorkerIsSerialSGD(t *testing.T) {
	d := newWorkdir(t)
	want := newTextbook(d, 101, 7, 1).miniBatchSGD(1)
	d.succeed(1, byTheBook+"--schedule 64 --average none")
	d.near("run", want, 1e-10)
}

func TestOneStepARoundIsMiniBatchSGD(t *testing.T) {
	d := newWorkdir(t)
	want := newTextbook(d, 102, 7, 1).miniBatchSGD(6)
	d.succeed(2, byTheBook+"--workers 6 --schedule 1 --average none")
	d.near("run", want, 1e-10)
}

// The three workers' shards are uneven, and so are the two ranks' shares of them.
func TestSettingsAreObeyedExactly(t *testing.T) {
	for flags, set := range map[string]func(*textbook){
		"--schedule 64":                      func(*textbook) {},
		"--schedule 64 --average all":        func(b *textbook) { b.average = "all" },
		"--schedule 64 --average none":       func(b *textbook) { b.average = "none" },
		"--schedule 64 --eval-every 1":       func(*textbook) {},
		"--schedule 64 --kernel blas":        func(*textbook) {},
		"--schedule 64 --loss squared":       func(b *textbook) { b.squared = true },
		"--schedule 64 --batch 5":            func(b *textbook) { b.batch = 5 },
		"--schedule 64 --momentum 0.5":       func(b *textbook) { b.momentum = 0.5 },
		"--schedule 64 --rounds 3":           func(b *textbook) { b.steps = 192 },
		"--schedule 64 --decay sqrt":         func(b *textbook) { b.rate = func(j float64) float64 { return 0.05 / math.Sqrt(j) } },
		"--schedule 64 --decay power:0.25":   func(b *textbook) { b.rate = func(j float64) float64 { return 0.05 * math.Pow(j, -0.25) } },
		"--schedule 64 --decay inverse:0.25": func(b *textbook) { b.rate = func(j float64) float64 { return min(0.05, 4/j) } },
		"--schedule oneshot":                 func(b *textbook) { b.schedule = []int{1500} },
		"--schedule 1,4,10x2,333":            func(b *textbook) { b.schedule = []int{1, 4, 10, 10, 333} },
	} {
		for storage, density := range map[string]float64{"dense": 1, "sparse": 0.1} {
			t.Run(storage+flags, func(t *testing.T) {
				d := newWorkdir(t)
				b := newTextbook(d, 100, 41, density)
				b.workers, b.schedule = 3, []int{64}
				set(&b)
				d.succeed(2, byTheBook+"--workers 3 "+flags)
				d.near("run", b.localSGD(), 1e-10)
				if got := d.summary("run").Data.Storage; got != storage && !strings.Contains(flags, "blas") {
					t.Errorf("the rows were stored %s", got)
				}
			})
		}
	}
}
