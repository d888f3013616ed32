package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"localsgd/internal/report/format"
)

var (
	// objectiveKeys change what is minimised, but leave the test figure comparable.
	objectiveKeys = []string{
		"l2", "loss", "scale", "class-weight", "huber-delta", "tweedie-power", "weight", "ignore", "l1", "anchor",
		"offset", "exposure", "categorical", "numeric", "text", "log", "cross", "hash", "min-count", "missing", "mark-missing",
	}
	// lossKeys are those of them that change what the test loss means.
	lossKeys = []string{"loss", "huber-delta", "tweedie-power"}
	// problemKeys change the question, so that no figure is comparable.
	problemKeys = []string{"label", "test", "holdout", "synthetic", "dim", "spectrum", "noise", "optimum"}
)

// sweepPage judges a grid.
type sweepPage struct {
	*grid
	// judge ranks the settings, but only among those that agree on the keys in apart.
	judge *quality
	apart []string
	slack float64
	// training is the figure that the runs minimised, and test is nil without test rows.
	training, test *quality
	// chosen is the recommended setting of each group that has one.
	chosen []*point
	// proven says that the objective decides, and is measured from its optimum.
	proven bool
}

func ofSweep(dir string, tol float64) (*Page, error) {
	g, err := readGrid(dir)
	if err != nil {
		return nil, err
	}
	title := "Sweep " + nameOf(dir)
	if strings.HasPrefix(strings.ToLower(nameOf(dir)), "sweep") {
		title = capital(nameOf(dir))
	}
	p := &Page{Title: title, Subtitle: fmt.Sprintf("%s in %s.", format.Counted(len(g.points), "setting"), format.Counted(g.runs, "run"))}
	s, sound := &sweepPage{grid: g}, keep(g.points, (*point).sound)
	answer := p.Add("Findings")
	if len(sound) == 0 {
		answer.Add(Finding(fmt.Sprintf("No setting has a result to compare: %s diverged and %s completed.",
			format.Counted(g.diverged, "run"), format.Count(g.completed))))
		answer.Add(s.caveats()...)
		s.judge, s.training = objective, objective
		p.Add("All settings", s.tables()...)
		return p, nil
	}
	first := sound[0].any
	if len(s.varied("synthetic")) == 0 {
		p.Subtitle = describeData(first) + ". " + p.Subtitle
	}
	p.Subtitle += " P is the number of workers"
	if !hasNewton(sound) || len(s.varied("schedule")) > 0 {
		p.Subtitle += ", and N the local steps a round"
	}
	p.Subtitle += ". Figures are means over the repeats; bars and bands span them."
	basis := s.chooseJudge(sound)
	s.slack = cmp.Or(tol, s.judge.slack)
	s.proven = s.judge == objective && s.knowsOptima()
	answer.Add(s.verdicts()...)
	answer.Add(s.workCaution(s.sorted(s.points, s.apart...))...)
	answer.Add(basis...)
	answer.Add(s.caveats()...)
	p.Add("How often must the workers talk?", s.communication()...)
	p.Add("Quality over the grid", s.landscape()...)
	p.Add("Progress", s.progress()...)
	p.Add("Scaling", s.scaling()...)
	p.Add("Where the time went", s.timeSplit()...)
	p.Add("All settings", s.tables()...)
	values := &Table{Folded: true, Title: "The grid"}
	for _, key := range s.keys {
		values.Add(key, strings.Join(s.values[key], "; "))
	}
	p.Add("How it was run", Code(commandLine(append([]string{"train"}, s.train...))), values, provenance(first.Provenance))
	s.noteShared(p)
	return p, nil
}

// chooseJudge finds the figure that is fair to all settings, and says why if it is not the usual one.
func (s *sweepPage) chooseJudge(sound []*point) (why []Block) {
	s.training, s.test = trainingFigure(final(sound[0].any)), testFigure(sound[0].any.Test)
	if slices.ContainsFunc(sound, func(p *point) bool { return testFigure(p.any.Test) != s.test }) {
		s.test = nil
	}
	s.judge, s.apart = s.training, s.varied(problemKeys...)
	if changing := s.varied(objectiveKeys...); len(changing) > 0 && s.test != nil {
		s.judge = s.heldOutJudge(sound)
		why = append(why, Caution(fmt.Sprintf("The objective changes with %s, so the %s decides. "+
			"The best of many settings looks a little better on these test rows than it will on new ones.",
			strings.Join(changing, " and "), s.judge.name)))
	} else {
		s.apart = append(s.apart, changing...)
	}
	if len(s.apart) > 0 {
		text := fmt.Sprintf("Settings that differ in %s solve different problems, and are not compared with each other.",
			strings.Join(s.apart, " or "))
		if s.test == nil && s.training == objective {
			text += " With the same --test rows for all, the test figure could choose between objectives."
		}
		why = append(why, Caution(text))
	}
	return why
}

// heldOutJudge is the test loss where all settings have the same loss. Accuracy is the last resort,
// since it hardly tells models apart when one class is rare.
func (s *sweepPage) heldOutJudge(sound []*point) *quality {
	switch {
	case len(s.varied(lossKeys...)) == 0:
		return testLoss
	case !slices.ContainsFunc(sound, func(p *point) bool { return !format.Finite(p.quality(testMisranked).mean) }):
		return testMisranked
	}
	return s.test
}

func (s *sweepPage) score(p *point) float64 { return p.quality(s.judge).mean }

// good returns the best of some points, and all that are as good: those too close to
// it to matter, or for its repeats to tell apart.
func (s *sweepPage) good(points []*point) (best *point, good []*point) {
	best = least(points, s.score)
	if best == nil {
		return nil, nil
	}
	q := best.quality(s.judge)
	limit := q.mean + max(s.slack*math.Abs(q.mean), q.standardError)*(1+1e-9)
	return best, keep(points, func(p *point) bool { return s.score(p) <= limit })
}

func (s *sweepPage) tolerance() string {
	return fmt.Sprintf("within %s%% of the best %s, or within its standard error", format.Short(100*s.slack), s.judge.name)
}

// fewestRounds breaks ties by work, and then by quality.
func (s *sweepPage) fewestRounds(points []*point) *point {
	fewest := least(points, (*point).rounds).rounds()
	tied := keep(points, func(p *point) bool { return p.rounds() == fewest })
	idlest := least(tied, (*point).work).work()
	return least(keep(tied, func(p *point) bool { return p.work() <= sameWork*idlest }), s.score)
}

func (s *sweepPage) verdicts() (blocks []Block) {
	const most = 8
	for _, group := range s.sorted(s.points, s.apart...) {
		best, good := s.good(group)
		if best == nil {
			continue
		}
		chosen, text := s.verdict(best, good)
		if len(s.apart) > 0 {
			text = "With " + best.describe(s.apart...) + ". " + text
		}
		s.chosen = append(s.chosen, chosen)
		if len(s.chosen) <= most {
			blocks = append(blocks, Finding(text))
		}
	}
	if more := len(s.chosen) - most; more > 0 {
		blocks = append(blocks, Paragraph(fmt.Sprintf("The choices for %s more are marked in the table of all settings.",
			format.Count(more))))
	}
	return blocks
}

func (s *sweepPage) verdict(best *point, good []*point) (chosen *point, text string) {
	keys := s.except(s.apart...)
	facts := func(p *point) string {
		return fmt.Sprintf("%s %s after %s", s.judge.name, s.judge.format(s.score(p)), format.Counted(p.rounds(), "round"))
	}
	if len(keys) == 0 {
		return best, fmt.Sprintf("The one setting reached %s, in %s.", facts(best), timeOf(best))
	}
	chosen = least(keep(good, func(p *point) bool { return !p.emulated() }), (*point).seconds)
	if chosen != nil {
		text = fmt.Sprintf("The fastest setting that reached the best quality is %s: %s, in %s.",
			chosen.describe(keys...), facts(chosen), timeOf(chosen))
	} else {
		chosen = s.fewestRounds(good)
		text = fmt.Sprintf("Only emulated settings reached the best quality, so none can be called the fastest. "+
			"The one with the fewest rounds is %s: %s.",
			chosen.describe(keys...), facts(chosen))
	}
	if len(good) == 1 {
		return chosen, text + " No other setting came " + s.tolerance() + "."
	}
	text += fmt.Sprintf(" %s came %s", format.Counted(len(good), "setting"), s.tolerance())
	if best != chosen {
		text += fmt.Sprintf("; the very best was %s, at %s", s.judge.format(s.score(best)), best.describe(keys...))
	}
	return chosen, text + "."
}

func timeOf(p *point) string {
	if p.emulated() && p.sound() {
		return format.Duration(p.seconds()) + "*"
	}
	return format.Duration(p.seconds())
}

// caveats says what the page lacks.
func (s *sweepPage) caveats() (blocks []Block) {
	if left := s.runs - s.completed - s.diverged - len(s.unreadable); left > 0 {
		blocks = append(blocks, Caution(fmt.Sprintf("The sweep is unfinished: there is no result for %s of its %s, "+
			"and the findings may change. 'localsgd status' says why.",
			format.Count(left), format.Counted(s.runs, "run"))))
	}
	if len(s.unreadable) > 0 {
		blocks = append(blocks, Caution(fmt.Sprintf("%s could not be read. The first: %v.",
			format.Counted(len(s.unreadable), "run"), s.unreadable[0])))
	}
	if broken := keep(s.points, func(p *point) bool { return p.diverged > 0 }); len(broken) > 0 {
		text := fmt.Sprintf("%s diverged, in %s", format.Counted(s.diverged, "run"), format.Counted(len(broken), "setting"))
		if common := slices.DeleteFunc(slices.Clone(s.keys),
			func(key string) bool { return len(partition(broken, key)) > 1 }); len(common) > 0 {
			text += " with " + broken[0].describe(common...)
		}
		blocks = append(blocks, Caution(text+". A setting that diverged even once is left out of the comparisons."))
	}
	if short := keep(s.points, (*point).gaveUp); len(short) > 0 {
		blocks = append(blocks, Caution(fmt.Sprintf("%s did not converge; results.csv says which, and each run's log.txt why.",
			format.Counted(len(short), "setting"))))
	}
	if emulated := keep(s.points, (*point).emulated); len(emulated) > 0 {
		blocks = append(blocks, Caution(fmt.Sprintf("In %s, marked *, workers shared cores. Their quality is right, "+
			"but their times are not a cluster's, and are not ranked.",
			format.Counted(len(emulated), "setting"))))
	}
	return blocks
}

// communication finds, for each number of workers, the fewest rounds that lose nothing.
func (s *sweepPage) communication() []Block {
	if len(s.varied("schedule")) == 0 {
		return nil
	}
	by := append(slices.Clone(s.apart), s.varied("workers", "partition")...)
	keys := slices.Concat(by, s.except(by...))
	table := &Table{
		Header: append(symbols(keys), "rounds", "most rounds tried", s.judge.name, "best "+s.judge.name, "time"),
		Note:   "The setting with the fewest rounds that came " + s.tolerance() + ".",
	}
	if len(by) > 0 {
		table.Note = fmt.Sprintf("For each %s, t%s", strings.Join(symbols(by), " and "), table.Note[1:])
	}
	var finding string
	for _, group := range s.sorted(s.points, by...) {
		if best, good := s.good(group); best != nil && best.any.Workers > 1 { // one worker has nobody to talk to
			p, busiest := s.fewestRounds(good), least(group, func(p *point) float64 { return -p.rounds() })
			table.Add(append(p.cells(keys), format.Count(p.rounds()), format.Count(busiest.rounds()),
				s.judge.format(s.score(p)), s.judge.format(s.score(best)), timeOf(p))...)
			finding = s.howOften(p, group, good, by)
		}
	}
	if table.Rows == nil {
		return nil
	}
	table.Folded, table.Title = len(table.Rows) > longTable, format.Counted(len(table.Rows), "row")
	blocks := append([]Block{table}, s.workCaution(s.sorted(s.points, by...))...)
	if len(s.apart) > 0 || s.completed+s.diverged < s.runs {
		return blocks
	}
	return append([]Block{Finding(finding)}, blocks...)
}

// howOften speaks only of lengths that were tried. p has the fewest rounds of a group's good settings.
func (s *sweepPage) howOften(p *point, group, good []*point, by []string) string {
	whom := "For " + format.Counted(p.any.Workers, "worker")
	if slices.Contains(by, "partition") {
		whom += " and " + p.describe("partition")
	}
	most := least(group, func(p *point) float64 { return -p.rounds() }).rounds()
	longer := func(other *point) bool { return magnitude(other.values["schedule"]) > magnitude(p.values["schedule"]) }
	switch {
	case p.rounds() < most:
		return fmt.Sprintf("%s, %s is as good as any: %s, where the shortest N tried takes %s.",
			whom, p.describe(s.except(by...)...), format.Counted(p.rounds(), "round"), format.Count(most))
	case slices.ContainsFunc(group, longer) && !slices.ContainsFunc(good, longer):
		return fmt.Sprintf("%s, every N longer than %s lost quality or diverged.", whom, p.values["schedule"])
	case least(group, (*point).rounds).rounds() == most:
		return fmt.Sprintf("%s, every result took %s, so the sweep does not show how few are enough.", whom, format.Counted(most, "round"))
	}
	return fmt.Sprintf("%s, no setting with fewer than %s was as good as the best.", whom, format.Counted(most, "round"))
}
