package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"localsgd/internal/report/format"
	"localsgd/jobs/sweepdir"
)

// lossKeys change what the test loss means.
var lossKeys = []string{"loss", "huber-delta", "tweedie-power"}

// sweepPage judges a grid.
type sweepPage struct {
	*grid
	// judge ranks the settings, but only among those that agree on the keys in posed. Those that
	// differ in one of apart, which is part of it, do not even share a scale.
	judge        *quality
	posed, apart []string
	slack        float64
	// training is the figure that the runs minimised, and test is nil without test rows.
	training, test *quality
	// chosen is the recommended setting of each group that has one.
	chosen []*point
	// proven says that the objective decides, and that its optimum is known.
	proven bool
	// tunedNote and goal are set where each curve is left with only its best point: see [sweepPage.tunedFor].
	tunedNote string
	goal      sweepdir.Goal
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
	p := &Page{Title: title, Subtitle: fmt.Sprintf("%s in %s.",
		format.Counted(len(g.results.Settings), "setting"), format.Counted(len(g.results.Runs), "run"))}
	s, sound := &sweepPage{grid: g}, keep(g.points, (*point).sound)
	answer := p.Add("Findings")
	if len(sound) == 0 {
		answer.Add(Finding(fmt.Sprintf("No setting has a result to compare: %s diverged and %s completed.",
			format.Counted(g.countRuns(diverged), "run"), format.Count(g.countRuns((*sweepdir.Run).Completed)))))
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
	answer.Add(s.verdicts()...)
	answer.Add(s.workCaution(s.sorted(s.points, s.posed...))...)
	answer.Add(basis...)
	answer.Add(s.caveats()...)
	p.Add("Reaching the target", s.target()...)
	p.Add("How often must the workers talk?", s.communication()...)
	if s.results.Tune == nil {
		p.Add("Quality over the grid", s.landscape()...)
	} else {
		p.Add("Quality over the grid", s.tunedFor(sweepdir.LeastError).landscape()...)
		p.Add("Tuning", s.tuning()...)
	}
	p.Add("Progress", s.progress()...)
	p.Add("Scaling", s.scaling()...)
	p.Add("Where the time went", s.timeSplit()...)
	p.Add("All settings", s.tables()...)
	values := &Table{Folded: true, Title: "The grid"}
	for _, key := range s.keys {
		values.Add(key, strings.Join(s.values[key], "; "))
	}
	p.Add("How it was run", Code(commandLine(append([]string{"train"}, s.results.Train...))), values, provenance(first.Provenance))
	s.noteShared(p)
	return p, nil
}

// chooseJudge finds the figure that is fair to all settings, and says why if it is not the usual one.
func (s *sweepPage) chooseJudge(sound []*point) (why []Block) {
	s.training, s.test = trainingFigure(final(sound[0].any)), testFigure(sound[0].any.Test)
	if slices.ContainsFunc(sound, func(p *point) bool { return !p.Outside && testFigure(p.any.Test) != s.test }) {
		s.test = nil
	}
	if s.test != nil && !slices.ContainsFunc(sound, func(p *point) bool { return !p.Outside && !aimsAtQuantile(p.any) }) {
		s.test = testLoss
	}
	s.judge, s.apart = s.training, s.varied(sweepdir.ProblemKeys...)
	if changing := s.varied(sweepdir.ObjectiveKeys...); len(changing) > 0 && s.test != nil {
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
	s.posed = slices.Concat(s.apart, s.varied(sweepdir.ConditionKeys...))
	// Runs that have all proven their tolerance were not asked to come nearer, so F - F* would rank them by chance.
	if s.proven = s.judge == objective && s.knowsOptima(); s.proven && !s.allClosest() {
		s.judge = aboveOptimum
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
	return best, distinct(keep(points, func(p *point) bool { return s.score(p) <= limit }))
}

func (s *sweepPage) tolerance() string {
	return fmt.Sprintf("within %s%% of the best %s, or within its standard error", format.Short(100*s.slack), s.judge.name)
}

// fewestRounds breaks ties by work, and then by quality.
func (s *sweepPage) fewestRounds(points []*point) *point {
	fewest := least(points, (*point).rounds).rounds()
	tied := keep(points, func(p *point) bool { return p.rounds() == fewest })
	idlest := cmp.Or(least(tied, (*point).work), tied[0]).work()
	return least(keep(tied, func(p *point) bool { return !(p.work() > sameWork*idlest) }), s.score)
}

// mostFindings keeps those of a large grid readable.
const mostFindings = 8

func (s *sweepPage) verdicts() (blocks []Block) {
	for _, group := range s.sorted(s.points, s.posed...) {
		best, good := s.good(group)
		if best == nil {
			continue
		}
		chosen, text := s.verdict(best, good)
		if len(s.posed) > 0 {
			text = "With " + best.place(s.posed...) + ". " + text
		}
		s.chosen = append(s.chosen, chosen)
		if len(s.chosen) <= mostFindings {
			blocks = append(blocks, Finding(text))
		}
	}
	if more := len(s.chosen) - mostFindings; more > 0 {
		blocks = append(blocks, Paragraph(fmt.Sprintf("The choices for %s more are marked in the table of all settings.",
			format.Count(more))))
	}
	return blocks
}

func (s *sweepPage) verdict(best *point, good []*point) (chosen *point, text string) {
	keys := s.except(s.posed...)
	facts := func(p *point) string {
		return fmt.Sprintf("%s %s after %s", s.judge.name, s.judge.format(s.score(p)), format.Counted(p.rounds(), "round"))
	}
	if len(keys) == 0 {
		return best, fmt.Sprintf("The one setting reached %s, in %s.", facts(best), timeOf(best))
	}
	chosen = least(keep(good, (*point).timed), (*point).seconds)
	if chosen != nil {
		text = fmt.Sprintf("The fastest setting that reached the best quality is %s: %s, in %s.",
			chosen.describe(keys...), facts(chosen), timeOf(chosen))
	} else {
		chosen = s.fewestRounds(good)
		untimed := "emulated settings"
		if slices.ContainsFunc(good, func(p *point) bool { return p.Outside }) {
			untimed = "settings whose time is not ranked"
		}
		text = fmt.Sprintf("Only %s reached the best quality, so none can be called the fastest. "+
			"The one with the fewest rounds is %s: %s.", untimed, chosen.describe(keys...), facts(chosen))
	}
	if len(good) == 1 {
		if !chosen.timed() {
			text = fmt.Sprintf("The best setting is %s: %s.", chosen.describe(keys...), facts(chosen))
		}
		return chosen, text + " No other setting came " + s.tolerance() + "."
	}
	text += fmt.Sprintf(" %s came %s", format.Counted(len(good), "setting"), s.tolerance())
	if best.Setting != chosen.Setting {
		text += fmt.Sprintf("; the very best was %s, at %s", s.judge.format(s.score(best)), best.describe(keys...))
	}
	return chosen, text + "."
}

func timeOf(p *point) string {
	if p.Outside {
		return format.Missing
	}
	if p.emulated() && p.sound() {
		return format.Duration(p.seconds()) + "*"
	}
	return format.Duration(p.seconds())
}
