package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"localsgd/fit"
	"localsgd/internal/report/format"
)

// progressDisplay shows how far the rounds have come.
type progressDisplay interface {
	show(at fit.Progress)
	// clear makes way for other text.
	clear()
}

// newProgressDisplay draws a bar on a terminal, and otherwise writes a plain line now and then.
func newProgressDisplay(w io.Writer) progressDisplay {
	if file, ok := w.(*os.File); ok && reachesTerminal(file) {
		return &progressBar{w: w}
	}
	return &progressLog{w: w, due: time.Second, wait: time.Second}
}

// reachesTerminal also sees through the pipe by which Open MPI's mpirun, when it
// is this rank's parent, passes standard error on to its own.
func reachesTerminal(file *os.File) bool {
	if info, err := file.Stat(); err == nil && info.Mode()&os.ModeNamedPipe != 0 && os.Getenv("OMPI_COMM_WORLD_RANK") != "" {
		launchers, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", os.Getppid()))
		return strings.HasPrefix(launchers, "/dev/pts/")
	}
	return term.IsTerminal(int(file.Fd()))
}

func describeProgress(at fit.Progress) string {
	text := "round " + commas(at.Rounds)
	// Newton rounds may take no steps. A share that is done says the same, and the bar must fit 80 columns.
	if at.Steps > 0 && at.Done == 0 {
		text += ", step " + commas(at.Steps)
	}
	if at.Objective != 0 {
		text += fmt.Sprintf(", objective %.6g", at.Objective)
	}
	if at.GapBound > 0 {
		text += ", within " + format.Bound(at.GapBound)
	}
	return text
}

type progressBar struct {
	w      io.Writer
	bar    *progressbar.ProgressBar
	length int64
}

func (p *progressBar) show(at fit.Progress) {
	if at.Elapsed < 200*time.Millisecond { // a short run has no bar
		return
	}
	const spinner, whole = -1, 1000
	length := int64(spinner)
	if at.Done > 0 {
		length = whole
	}
	if p.bar == nil || p.length != length {
		p.clear()
		p.length = length
		p.bar = progressbar.NewOptions64(length, progressbar.OptionSetPredictTime(at.TotalSteps > 0), progressbar.OptionSetWriter(p.w),
			progressbar.OptionSetWidth(16),
			progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	p.bar.Describe(describeProgress(at))
	_ = p.bar.Set64(max(1, int64(at.Done*whole))) // only decoration
}

func (p *progressBar) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

// progressLog waits longer each time, so that a long job's log stays short.
type progressLog struct {
	w         io.Writer
	due, wait time.Duration
}

func (p *progressLog) show(at fit.Progress) {
	if at.Elapsed < p.due {
		return
	}
	p.wait = min(p.wait+time.Second, time.Minute)
	p.due = at.Elapsed.Truncate(time.Second) + p.wait
	share := ""
	if at.Done > 0 {
		share = fmt.Sprintf("%.0f%%, ", 100*at.Done)
	}
	line(p.w, at.Elapsed.Round(time.Second).String(), "%s%s", share, describeProgress(at))
}

func (*progressLog) clear() {}

// progressFeed writes lines for another program to draw: the share that is done, or 0, and the text.
type progressFeed struct {
	w   io.Writer
	due time.Duration
}

func (p *progressFeed) show(at fit.Progress) {
	if at.Elapsed >= p.due {
		p.due = at.Elapsed + 200*time.Millisecond
		fmt.Fprintf(p.w, "progress: %.3f %s\n", at.Done, describeProgress(at))
	}
}

func (*progressFeed) clear() {}

// showPasses writes a line now and then while the theory's constants are being found.
func (a *app) showPasses() func(passes int, spent time.Duration) {
	due := 3 * time.Second
	return func(passes int, spent time.Duration) {
		if spent > due {
			line(a.stderr, spent.Round(time.Second).String(), "finding the constants: pass %s over the rows", commas(passes))
			due = spent + min(spent, time.Minute)
		}
	}
}
