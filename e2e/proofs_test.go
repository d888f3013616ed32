package e2e

import (
	"syscall"
	"testing"

	"localsgd/internal/sys/fault"
)

func TestBoundedFitsAreSciPys(t *testing.T) {
	againstPeer(t, "scipy", "bounded.py", "least_squares", "logistic")
}

func TestLossesWithAKinkAreWithinTheirBoundOfThePeers(t *testing.T) {
	againstPeer(t, "statsmodels", "kinks.py", "quantiles", "hinges", "wide", "table")
}

func TestAStoppedSearchWithAKinkAndBoundsResumesToTheSameBits(t *testing.T) {
	for name, data := range map[string]string{"with a Hessian": "--rows 10000 --dim 20", "by local steps": "--rows 2000 --dim 3000 --nonzeros 20"} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --out data.svm "+data)
			const train = "train data.svm --loss hinge --bounds 1-9:0.01:0.2 --workers 2 --threads 1 --resume --out "
			d.succeed(0, train+"unbroken")
			d.interrupt(0, train+"run", syscall.SIGTERM)
			d.succeed(0, train+"run")
			d.identical("run", "unbroken")
			warm := d.succeed(0, "train data.svm --init run/model.npz --l2 1e-3 --out warm")
			d.says(warm.Stderr, "hinge loss", "trained with --bounds 1-9:0.01:0.2, which this run does not keep")
			if !*d.summary("run").Converged || !*d.summary("warm").Converged {
				t.Error("a run did not converge")
			}
		})
	}
}

func TestWhatBoundsAndKinksCannotDoIsRefusedByName(t *testing.T) {
	d := newWorkdir(t)
	d.write("t.csv", "age,plan,town,y\n20,a,p,1\n30,b,p,2.5\n40,a,q,2\n50,b,q,7\n")
	d.write("wide.svm", "1 1:1\n0 4096:1\n")
	for flags, message := range map[string]string{
		"t.csv --monotone age":                       "use COLUMN:up or COLUMN:down",
		"t.csv --monotone plan:up":                   `"plan" has categories`,
		"t.csv --monotone y:up":                      `"y" has the role "label"`,
		"t.csv --monotone height:up":                 `"height" names no column`,
		"t.csv --bounds age:1":                       "use COLUMN:LOW:HIGH",
		"t.csv --bounds age:2:1":                     "give the lower one first",
		"t.csv --bounds age:1:2 --monotone age:down": "contradict each other",
		"t.csv --monotone age:up --std-errors":       "no valid formula under --monotone",
		"t.csv --monotone age:up --epochs 3":         "--monotone needs --method newton",
		"t.csv --monotone age:up --loss softmax":     "softmax has one for each class",
		"wide.svm --bounds 5000:0:1":                 "names no feature",
		"t.csv --quantile 0.9":                       "--quantile needs --loss quantile",
		"t.csv --loss quantile --quantile 90":        "between 0 and 1",
		"t.csv --loss quantile --epochs 3":           "--loss quantile needs --method newton",
		"t.csv --loss quantile --std-errors":         "--loss quantile has none",
		"wide.svm --loss hinge --l2 0":               "no penalty takes at most 2,111 features",
	} {
		d.refused(d.run(0, "train "+flags), fault.BadInput, message)
	}
}
