package e2e

import (
	"syscall"
	"testing"

	"localsgd/internal/sys/fault"
)

func TestTheLassoHasScikitLearnsObjectiveAndZeros(t *testing.T) {
	againstPeer(t, "sklearn", "lasso.py", "least_squares", "classes")
}

func TestAStoppedSearchForL1ResumesToTheSameBits(t *testing.T) {
	for name, data := range map[string]string{"with a Hessian": "--rows 6000 --dim 20", "by local steps": "--rows 4000 --dim 3000 --nonzeros 20"} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --out data.svm "+data)
			const train = "train data.svm --l1 cv --l2 1e-4 --folds 8 --tol 1e-7 --workers 2 --threads 1 --resume --out "
			d.succeed(0, train+"unbroken")
			d.interrupt(0, train+"run", syscall.SIGTERM)
			d.succeed(0, train+"run")
			d.identical("run", "unbroken")
			if s := d.summary("run"); !*s.Converged || !(s.Settings["l1"].(float64) > 0) {
				t.Errorf("converged is %v, with l1 %v", *s.Converged, s.Settings["l1"])
			}
		})
	}
}

func TestL1IsRefusedUnderLocalSGD(t *testing.T) {
	d := newWorkdir(t)
	d.refused(d.run(0, "train data.svm --l1 0.01 --epochs 3"), fault.BadInput, "--l1.*newton")
}
