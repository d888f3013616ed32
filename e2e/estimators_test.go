package e2e

import (
	"math"
	"strconv"
	"strings"
	"testing"
)

const weighted = "x,w,y\n1,2,0\n2,1,1\n3,4,0\n4,1,1\n5,2,1\n6,7,\n"

func TestThePenaltyCanFollowTheRows(t *testing.T) {
	d := newWorkdir(t)
	d.write("rows.csv", weighted)
	for flags, want := range map[string]float64{
		"--ignore w":                         1.0 / 5, // the row without a label does not count
		"--weight w":                         1.0 / 10,
		"--weight w --class-weight balanced": 1.0 / 10,
		"--weight w --l1 0.1,0.01 --folds 2": 1.0 / 10,
		"--weight w --epochs 1":              1.0 / 10,
	} {
		d.succeed(0, "train rows.csv --l2 1/rows --force --out run "+flags)
		d.succeed(0, "train rows.csv --l2 1/rows --resume --out run "+flags)
		if got := d.summary("run").Settings["l2"]; got != want {
			t.Errorf("%s: l2 is %v, not %v", flags, got, want)
		}
		d.succeed(0, "train rows.csv --force --out given "+flags+" --l2 "+strconv.FormatFloat(want, 'g', -1, 64))
		d.identical("run", "given")
	}
	d.refused(d.run(0, "train rows.csv --l1 1/rows"), 2, "only --l2")
	d.refused(d.run(0, "train --synthetic logistic --steps 9 --l2 1/rows"), 2, "no number of rows")
}

func TestCrossEntropyTakesAnyLabelsForClasses(t *testing.T) {
	d := newWorkdir(t)
	for loss, table := range map[string]string{"logistic": weighted, "softmax": weighted + "7,1,2\n"} {
		d.write("rows.csv", table)
		d.succeed(0, "train rows.csv --force --out run --loss cross-entropy")
		d.succeed(0, "train rows.csv --force --out named --loss "+loss)
		d.identical("run", "named")
		d.succeed(0, "train rows.csv --force --out more --loss cross-entropy --init run/model.npz")
	}
	d.succeed(0, "train rows.csv --force --out run --loss squared")
	d.refused(d.run(0, "train rows.csv --loss cross-entropy --init run/model.npz --out no"), 2, "cannot continue it")
}

func TestScoresComeBeforeTheLink(t *testing.T) {
	d := newWorkdir(t)
	d.write("rows.csv", weighted)
	for loss, header := range map[string]string{"logistic": "x,score_1", "poisson": "x,score"} {
		d.succeed(0, "train rows.csv --force --out run --l2 0.1 --loss "+loss)
		lines, w := strings.Fields(d.succeed(0, "predict run/model.npz rows.csv --scores --keep x").Stdout), d.weights("run")
		got, _ := strconv.ParseFloat(strings.TrimPrefix(lines[3], "3,"), 64)
		if want := 3*w[0] + 4*w[1] + w[2]; lines[0] != header || math.Abs(got-want) > 1e-12 {
			t.Errorf("%s: %q, where the third score is %v", loss, lines, want)
		}
	}
	d.refused(d.run(0, "predict run/model.npz rows.csv --scores --proba"), 2, "leave out --proba")
}

func TestALooseSpellingFindsNoOtherColumn(t *testing.T) {
	d := newWorkdir(t)
	d.write("rows.csv", "p,q,12,ab,a_b,y\n1,2,3,4,1,0\n2,1,1,0,5,1\n0,4,2,2,2,1\n")
	d.mentions(d.succeed(0, "train rows.csv --ignore 1-2 --out run").Stderr, `left out: "p", "q"`)
	d.write("new.csv", "12,a_b\n1,2\n")
	d.refused(d.run(0, "predict run/model.npz new.csv"), 2, `lacks the column\(s\) "ab"`)
}
