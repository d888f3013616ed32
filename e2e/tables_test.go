package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// withTables copies the tables that pandas, pyarrow, polars, openpyxl and deltalake wrote.
func (d workdir) withTables() workdir {
	d.check(os.CopyFS(d.dir, os.DirFS("../internal/data/source/testdata")))
	return d
}

func TestATableGivesOneModelInEveryFormat(t *testing.T) {
	for _, dir := range []string{"formats", "durations", "index"} {
		t.Run(dir, func(t *testing.T) {
			d := newWorkdir(t).withTables()
			const flags = " --l2 0.1 --workers 2 --threads 1 --tol 1e-9 --force --out "
			d.succeed(0, "train "+dir+"/want.csv"+flags+"want")
			predictions := d.succeed(0, "predict want/model.npz --scores "+dir+"/want.csv").Stdout
			for i, path := range d.filesIn(dir) {
				if strings.HasSuffix(path, "dask.parquet") { // whose index is left out
					continue
				}
				d.succeed(i%2*2, "train "+path+flags+"got")
				d.near("got", d.weights("want"), 1e-6)
				if d.summary("got").Provenance.Fingerprint != d.summary("want").Provenance.Fingerprint {
					t.Errorf("%s gives other rows", path)
				}
				if d.succeed(0, "predict want/model.npz --scores "+path).Stdout != predictions {
					t.Errorf("%s gives other predictions", path)
				}
			}
		})
	}
}

func TestATableThatIsCutShortIsRefusedAtOnce(t *testing.T) {
	d := newWorkdir(t).withTables()
	paths := slices.DeleteFunc(append(d.filesIn("formats"), "periods/periods.parquet"), func(path string) bool {
		return strings.HasSuffix(path, ".csv") // which has no end to miss
	})
	for _, path := range paths {
		whole := d.read(path)
		for _, kept := range []int{len(whole) / 2, len(whole) - 5} {
			name := fmt.Sprint(path, ".", kept)
			d.write(name, whole[:kept])
			d.refused(d.start(0, tightLimits, "train --threads 2 --out run "+name).Wait(), 2, name)
		}
	}
}
