package e2e

import (
	"os"
	"regexp"
	"syscall"
	"testing"

	"localsgd/internal/testbed"
)

// The libraries are hidden from pkg-config, and shell functions stand in for sudo and
// for the env that starts apt-get.
func TestMissingPackagesAreInstalledOrNamed(t *testing.T) {
	script, err := os.ReadFile("../scripts/packages.sh")
	if err != nil {
		t.Fatal(err)
	}
	const installed = `(?s)Missing: an MPI library, OpenBLAS.*Installing with .*apt-get.* install .*libopenblas-dev libopenmpi-dev`
	for name, c := range map[string]struct {
		sudo, output string
		root         bool
		code         int
	}{
		"as root":      {"return 1", installed, true, 0},
		"through sudo": {`shift; "$@"`, installed, false, 0},
		"with neither": {"return 1", `(?s)^Missing[^$]*needs root.*apt-get install libopenblas-dev libopenmpi-dev.*module load[^$]*$`, false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			if c.root && os.Geteuid() != 0 {
				t.Skip("only root can try this")
			}
			testbed.Need(t, "pkg-config", "mpirun", "apt-get")
			standIns := `env() { echo "$ $*" >&2; }; sudo() { ` + c.sudo + "; }\n"
			command := testbed.Program(t, "/", "bash", "-c", standIns+string(script), "packages.sh", "mpi", "openblas")
			command.Env = append(command.Env, "PKG_CONFIG_LIBDIR=/nowhere", "PKG_CONFIG_PATH=")
			if !c.root && os.Geteuid() == 0 {
				const nobody = 65534
				command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			}
			if got := testbed.Start(t, command).Wait(); got.Code != c.code || !regexp.MustCompile(c.output).MatchString(got.Stderr) {
				t.Errorf("%+v", got)
			}
		})
	}
}
