// Package e2e tests the binary as users run it, under real launchers.
package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"localsgd/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// In a script, localsgd is on the path and $MPIRUN is its launcher.
func TestScripts(t *testing.T) {
	testbed.Need(t, testbed.Launcher())
	bin := filepath.Dir(testbed.Binary(t))
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, testbed.Environment()...)
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("MPIRUN", testbed.Launcher())
			env.Setenv("HOME", env.WorkDir)
			return nil
		},
	})
}
