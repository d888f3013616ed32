package solver

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Schedule gives the number of local steps in each round. All ranks call it
// together and must get the same answer. Its exported fields are checkpointed as
// JSON, so one that has state must be a pointer.
type Schedule interface {
	Next(at Progress) int64
}

// Progress is where a run stands before a round.
type Progress struct {
	Rounds, Steps int64
	// Rate is the size of the next step.
	Rate float64
	// Consensus is the model that the workers hold. It must not be changed.
	Consensus []float64
}

// List is a schedule fixed in advance. Its last length repeats for ever.
type List []Stretch

// Stretch is a number of rounds of one length.
type Stretch struct {
	Steps  int64 `json:"steps"`
	Rounds int64 `json:"rounds"`
}

// MaxSteps bounds a worker's steps, so that their count is exact in a float64.
const MaxSteps = 1 << 53

// Every averages after each n steps: 1 is mini-batch averaging.
func Every(n int64) List { return List{{Steps: n, Rounds: 1}} }

// OneShot averages once, at the end.
func OneShot() List { return Every(MaxSteps) }

// ParseList reads "N1,N2,...", where "NxC" stands for C rounds of N steps.
func ParseList(text string) (List, error) {
	var list List
	for item := range strings.SplitSeq(text, ",") {
		steps, rounds, repeated := strings.Cut(strings.TrimSpace(item), "x")
		if !repeated {
			rounds = "1"
		}
		n, errSteps := strconv.ParseInt(steps, 10, 54)
		c, errRounds := strconv.ParseInt(rounds, 10, 32)
		if errSteps != nil || errRounds != nil || n < 1 || c < 1 {
			return nil, fmt.Errorf("%q is not a number of steps of 1 or more", item)
		}
		list = list.Add(n, c)
	}
	return list, nil
}

// Add appends some rounds of so many steps.
func (l List) Add(steps, rounds int64) List {
	if last := len(l) - 1; last >= 0 && l[last].Steps == steps {
		l[last].Rounds += rounds
		return l
	}
	return append(l, Stretch{steps, rounds})
}

// String is the form that [ParseList] reads.
func (l List) String() string {
	items := make([]string, len(l))
	for i, s := range l {
		items[i] = strconv.FormatInt(s.Steps, 10)
		if s.Rounds > 1 {
			items[i] += "x" + strconv.FormatInt(s.Rounds, 10)
		}
	}
	return strings.Join(items, ",")
}

// Next implements [Schedule].
func (l List) Next(at Progress) int64 {
	for _, s := range l {
		at.Rounds -= s.Rounds
		if at.Rounds < 0 {
			return s.Steps
		}
	}
	return l[len(l)-1].Steps
}

// StepsIn is the length of the first rounds, up to MaxSteps.
func (l List) StepsIn(rounds int64) int64 {
	total := 0.0
	for i, s := range l {
		n := min(rounds, s.Rounds)
		if i == len(l)-1 {
			n = rounds
		}
		total, rounds = total+float64(n)*float64(s.Steps), rounds-n
	}
	return int64(math.Min(total, MaxSteps))
}
