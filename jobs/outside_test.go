package jobs_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestATraceFromOutsideIsRankedWithOurs(t *testing.T) {
	d := newWorkdir(t)
	d.write("s.toml", `train = "train.svm --l2 0.1 --steps 64 --schedule 8"
target = 0.01
grid = {workers = [1, 2], step = [0.001]}
[[outside]]
name = "=Mine"
trace = "mine.csv"
`)
	sweep := func(code int) string {
		return strings.Join(strings.Fields(d.localsgd(code, "sweep", "s.toml", "--out", "out", "--max-ranks", "1")), " ")
	}
	d.expect(sweep(0), "A trace from outside is left out", "once your program has written it")
	optimum := number(d.results("out")[0]["optimal_objective"])

	// As NumPy writes it. With one worker it diverges.
	d.write("mine.csv", fmt.Sprintf("# workers,round,objective\n2.0e+00,1.0e+00,%v\n2,3,%v\n2,5,%v\n1,1,nan\n",
		optimum+1, optimum+0.005, optimum+0.002))
	d.expect(sweep(0), "With P = 2. F - F* = 0.01 was reached soonest in 3 rounds, by =Mine", "With P = 1. No setting reached")
	rows := d.results("out")
	if r := rows[2]; len(rows) != 4 || r["name"] != "'=Mine" || r["rounds_to_target"] != "3" || r["bytes_to_target"] != "" ||
		r["seconds_total"] != "" || rows[3]["status"] != "diverged" {
		t.Error(rows)
	}
	if last := d.traces("out"); last[len(last)-2]["round"] != "5" || last[len(last)-2]["workers"] != "2" {
		t.Error(last)
	}
	d.expect(d.read("out/plots/objective-against-rounds-p-2.csv"), "\n'=Mine,5,0.00")

	for trace, want := range map[string]string{
		"round;objective\n1;2\n":                         "mine.csv:1: the first line must name the columns",
		"round,objective\n1,99\n":                        "mine.csv:2: the sweep varies workers, so the trace needs a column",
		"workers,round,objective\n2,1,99\n2,1,98\n":      "mine.csv:3: round 1 is out of order",
		"workers,round,objective\n2,1,99\n2,2,0.00001\n": "mine.csv:3: the objective 1e-05 is below the proven optimum",
		"workers,round,objective\n2,one,99\n":            `mine.csv:2: round is "one", not a number`,
	} {
		d.write("mine.csv", trace)
		d.expect(sweep(2), want)
	}

	// The directory is whole without the user's file.
	d.write("mine.csv", fmt.Sprintf("workers,round,objective\r\n2,7,%v\r\n", optimum))
	sweep(0)
	if err := os.Remove(d.path("mine.csv")); err != nil {
		t.Fatal(err)
	}
	d.localsgd(0, "status", "out", "--collect")
	d.expect(d.localsgd(0, "report", "out"), "soonest in 7 rounds")
}
