package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"localsgd/internal/testbed"
)

// Debian has no onnxruntime, so there NumPy runs the graphs. scripts/test-onnx.sh names a Python that has it.
func TestONNXScoresAsPredictDoes(t *testing.T) {
	cases := []string{"libsvm", "offsets", "table", "missing_words", "calendar", "curves", "spellings", "many_categories", "released"}
	python := os.Getenv("LOCALSGD_TEST_ONNXRUNTIME")
	if python == "" {
		againstPeer(t, "onnx", "exported.py", cases...)
		return
	}
	for _, name := range append(cases, "manual") {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			script, err := filepath.Abs("testdata/peers/exported.py")
			d.check(err)
			got := testbed.Start(t, testbed.Program(t, d.dir, python, "-B", script, name, testbed.Binary(t), testbed.Launcher(), "onnxruntime")).Wait()
			if t.Log(got.Stdout); got.Code != 0 || strings.Contains(got.Stderr, "DFA out of memory") {
				t.Errorf("exit %d\n%s", got.Code, got.Stderr)
			}
		})
	}
}

func TestWhatONNXCannotExpressIsRefusedByName(t *testing.T) {
	d := newWorkdir(t)
	d.write("a.csv", "town,message,y\nOslo,free prize,1\nRio,see you,0\nOslo,see you,0\n")
	d.write("a.svm", "1 4000000000:1\n0 7:1\n")
	for flags, cause := range map[string]string{
		"a.csv --text message": `the column "message" is free text`,
		"a.csv --hash 8":       `the column "town" is hashed`,
		"a.svm":                "LIBSVM ids",
	} {
		d.succeed(0, "train --mpi off --out run --force "+flags)
		got := d.run(0, "export run/model.npz --format onnx")
		if d.refused(got, 2, cause+".*package localsgd/model"); got.Stdout != "" {
			t.Errorf("%s: a part of the graph was written", flags)
		}
	}
}

func TestANumberThatMeansMissingMayHaveAnExponent(t *testing.T) {
	d := newWorkdir(t)
	for name, gap := range map[string]string{"plain": "-999", "savetxt": "-9.990000000000000000e+02"} {
		d.write(name+".csv", "x,y\n1,1\n2,3\n"+gap+",2\n4,4\n")
		d.succeed(0, "train "+name+".csv --missing=-999 --mpi off --out "+name)
	}
	d.identical("plain", "savetxt")
}
