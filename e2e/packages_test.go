package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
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

// listed gives, for each package of the module, a list from go list: its Imports or all its Deps.
func listed(t *testing.T, field string) map[string][]string {
	t.Helper()
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "localsgd/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		names := strings.Fields(line)
		packages[names[0]] = names[1:]
	}
	return packages
}

func TestOnlyTheCLIImportsAFlagPackage(t *testing.T) {
	flagPackage, found := regexp.MustCompile(`^flag$|/pflag$|/cobra(/|$)`), 0
	for name, imports := range listed(t, "Imports") {
		if !slices.ContainsFunc(imports, flagPackage.MatchString) {
			continue
		}
		found++
		if !strings.HasPrefix(name+"/", "localsgd/internal/cli/") {
			t.Errorf("%s imports a flag package", name)
		}
	}
	if found == 0 {
		t.Error("not even the CLI was found to import one")
	}
}

func TestFitImportsNoPlotting(t *testing.T) {
	deps := listed(t, "Deps")
	if plotting := "gonum.org/v1/plot"; slices.Contains(deps["localsgd/fit"], plotting) || !slices.Contains(deps["localsgd"], plotting) {
		t.Errorf("the command must depend on %s, and fit must not", plotting)
	}
}

func TestDependenciesPointOneWay(t *testing.T) {
	deps := listed(t, "Deps")
	for name, banned := range map[string]string{"localsgd/internal/solver/sgd/control": "localsgd/internal/solver/sgd",
		"localsgd/fit": "localsgd/internal/cli"} {
		if len(deps[name]) == 0 || deps[banned] == nil {
			t.Errorf("%s or %s is gone", name, banned)
		}
		if slices.Contains(deps[name], banned) {
			t.Errorf("%s depends on %s", name, banned)
		}
	}
}
