package cli

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"localsgd/internal/train"
)

// showProgress draws a bar on a terminal, and otherwise writes a plain line now
// and then, until the returned function is called.
func (t *training) showProgress() (stop func()) {
	if t.quiet || !t.first {
		return func() {}
	}
	done := make(chan struct{})
	var shown sync.WaitGroup
	if file, ok := t.stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		shown.Go(func() { t.drawBar(done) })
	} else {
		shown.Go(func() { t.logProgress(done) })
	}
	return func() {
		close(done)
		shown.Wait()
	}
}

func elapses(wait time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	case <-time.After(wait):
		return true
	}
}

func describeProgress(at train.Reading) string {
	text := fmt.Sprintf("round %s, step %s", commas(at.Rounds), commas(at.Steps))
	if at.Objective != 0 {
		text += fmt.Sprintf(", objective %.6g", at.Objective)
	}
	return text
}

func (t *training) drawBar(done <-chan struct{}) {
	var bar *progressbar.ProgressBar
	for elapses(200*time.Millisecond, done) {
		at := t.remote.Read()
		if bar == nil {
			if at.Limit == 0 {
				at.Limit = -1 // a spinner
			}
			bar = progressbar.NewOptions64(at.Limit, progressbar.OptionSetWriter(t.stderr), progressbar.OptionSetWidth(16),
				progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
			defer bar.Clear() //nolint:errcheck // only decoration
		}
		bar.Describe(describeProgress(at))
		_ = bar.Set64(at.Steps)
	}
}

// logProgress waits longer each time, so that a long job's log stays short.
func (t *training) logProgress(done <-chan struct{}) {
	began := time.Now()
	for wait := time.Second; elapses(wait, done); wait = min(wait+time.Second, time.Minute) {
		at, share := t.remote.Read(), ""
		if at.Limit > 0 {
			share = fmt.Sprintf("%.0f%%, ", 100*float64(at.Steps)/float64(at.Limit))
		}
		line(t.stderr, time.Since(began).Round(time.Second).String(), "%s%s", share, describeProgress(at))
	}
}
