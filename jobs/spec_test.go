package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"localsgd/internal/sys/fault"
)

const cleanSpec = `train = ["a9a", "--epochs", "10"]
repeats = 3
[grid]
workers = [4]
eval-every = [1, 16]
schedule = ["1,2,4", "oneshot"]
step = [0.01]
[slurm]
time = "00:10:00"
mem-per-cpu = "1G"
exclusive = true
array-limit = 7
setup = ["module load openmpi"]
`

// meaning leaves out where and how the keys were written.
func meaning(t *testing.T, text string) spec {
	t.Helper()
	s, err := parseSpec("s.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	for i, a := range s.grid {
		s.grid[i].field = field{key: a.key}
	}
	s.text, s.base = "", ""
	return *s
}

func TestSpecAsPeopleSaveIt(t *testing.T) {
	want := spec{
		path: "s.toml", train: []string{"a9a", "--epochs", "10"}, repeats: 3,
		grid: []axis{
			{field{key: "workers"}, []string{"4"}}, {field{key: "eval-every"}, []string{"1", "16"}},
			{field{key: "schedule"}, []string{"1,2,4", "oneshot"}}, {field{key: "step"}, []string{"0.01"}},
		},
		slurm: slurmSpec{
			options: []option{{"time", "00:10:00"}, {"mem-per-cpu", "1G"}, {"exclusive", ""}}, setup: []string{"module load openmpi"},
			arrayLimit: 7, throttle: 16, requeues: 5, warning: 120,
		},
	}
	replaced := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanSpec) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanSpec)
	for name, text := range map[string]string{
		"clean":            cleanSpec,
		"BOM":              "\ufeff" + cleanSpec,
		"UTF-16":           utf16,
		"CRLF":             replaced("\n", "\r\n"),
		"no last newline":  strings.TrimSpace(cleanSpec),
		"underscores":      replaced("eval-every", "eval_every", "mem-per-cpu", "mem_per_cpu", "array-limit", "array_limit"),
		"capitals":         replaced("train", "Train", "[grid]", "[GRID]", "workers", "Workers"),
		"leading hyphens":  replaced("workers", "--workers", "time", "--time"),
		"scalars":          replaced("[4]", "4", "[0.01]", "1e-2", `["module load openmpi"]`, `"module load openmpi"`),
		"one command line": replaced(`["a9a", "--epochs", "10"]`, `"a9a  --epochs 10"`),
		"quotes or none":   replaced(`"10"`, "10", "= 3", `= "3"`, `"00:10:00"`, "00:10:00", `"1,2,4"`, "[1, 2, 4]"),
		"a switch off":     cleanSpec + "contiguous = false\n",
		"dotted keys": replaced("[grid]\nworkers", "grid.workers", "eval-",
			"grid.eval-", "schedule", "grid.schedule", "step", "grid.step"),
		"an inline table": replaced("[grid]\n", "grid = {", "[4]\n", "[4],", "16]\n", "16],", "\nstep = [0.01]", ", step = [0.01]}"),
	} {
		if got := meaning(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestSpecMistakesNameThemselves(t *testing.T) {
	const train = "train = 'a9a'\n"
	ten := "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
	huge := train + "[grid]\n"
	for i := range 30 {
		huge += fmt.Sprintf("k%d = %s\n", i, ten)
	}
	for text, want := range map[string]string{
		"": "s.toml gives no arguments for train",
		train + "repeat = 2": "s.toml:2: repeat is not a key of a sweep, which has train, repeats, " +
			"tune, target, grid, runs, outside, slurm; did you mean repeats?",
		train + "repeats = 0":                                 `s.toml:2: repeats is "0"; use a whole number from 1`,
		train + "repeats = nan":                               `repeats is "NaN"`,
		train + "repeats = 2.5":                               `repeats is "2.5"`,
		train + "[grid]\nrepeats = 2":                         "s.toml:3: grid.repeats is inside [grid]; move it above",
		train + "[grid]\nstep = []":                           "s.toml:3: grid.step is an empty list",
		train + "[grid]\nstep = {from = 1}":                   "grid.step holds a table",
		train + "[grid]\nschedule = [1, oneshot]":             "s.toml:3:16:",
		train + "[grid]\nloss = “huber”":                      `straight "quotes"`,
		train + "[grid]\na-b = 1\na_b = 2":                    "s.toml:4: grid.a_b repeats grid.a-b",
		train + "[[grid]]\nstep = 1":                          "s.toml:2: grid must be a table",
		train + "[grid]\nlabel = \"a\\u0000\"":                "grid.label holds a NUL",
		train + "[slurm]\ncomment = \"a\\nrm x\"":             "s.toml:3: slurm.comment holds a newline",
		train + "[slurm]\n\"a\\nrm x\" = 1":                   `$'slurm.a\x0arm x' is not the long name of an sbatch option`,
		train + "[slurm]\np = 'test'":                         "slurm.p is not the long name",
		train + "[slurm]\narray = '1-4'":                      "slurm.array cannot be set in a sweep",
		train + "[slurm]\naccount = ''":                       "slurm.account is empty",
		`train = "'my data' --epochs 2"`:                      "train has quoting inside one string",
		train + "repeats = 10001\ngrid.step=" + ten:           "asks for 100010 runs, and a sweep holds at most 100000",
		train + "[runs]\nstep = 1":                            "s.toml:2: runs must be a list of tables",
		train + "[[runs]]\nstep = 1\n[[runs]]\nstep = [1, 2]": "s.toml:5: 'runs[2].step' is a list",
		train + "target = 0":                                  `s.toml:2: target is "0"; use one number above 0`,
		train + "target = [1, 2]":                             `target is "1,2"`,
		train + "[grid]\ntune = 'step'":                       "s.toml:3: grid.tune is inside [grid]; move it above",
		train + "[outside]\nname = 'a'":                       "write [[outside]] on a line of its own",
		train + "[[outside]]\nname = 'a'":                     "needs a name, and a trace",
		train + "[[outside]]\nstep = 1":                       "s.toml:3: 'outside[1].step' is not a key of [[outside]]",
		huge:                                                  "asks for 1e+30 runs",
		strings.Repeat("a.", 2*maxKeys) + "a = 1":             "more than 1000 keys",
	} {
		_, err := parseSpec("s.toml", []byte(text))
		if fault.Code(err) != fault.BadInput || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestEndlessSpecIsRefused(t *testing.T) {
	if _, err := readSpec("/dev/zero"); err == nil || !strings.Contains(err.Error(), "larger than 1 MiB") {
		t.Fatal(err)
	}
}

func FuzzSpec(f *testing.F) {
	f.Add([]byte(cleanSpec))
	f.Add([]byte("\xff\xfet\x00"))
	f.Add([]byte("train='a'\ngrid={a=[[1,2.5],true,1979-05-27T07:32:00Z],'b.c'.d=1}\n[[slurm.x]]"))
	examples, _ := filepath.Glob("examples/*.toml")
	for _, path := range examples {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := parseSpec("s.toml", text)
		if err != nil {
			if fault.Code(err) != fault.BadInput || !strings.HasPrefix(err.Error(), "s.toml") {
				t.Fatalf("the error does not blame the file: %v", err)
			}
			return
		}
		runs := s.repeats
		for _, a := range s.grid {
			runs *= len(a.values)
		}
		if runs < 1 || runs > maxRuns {
			t.Fatalf("accepted %d runs", runs)
		}
		for _, o := range s.slurm.options {
			if strings.ContainsAny(o.Directive(), "\n\r\x00") {
				t.Fatalf("%q leaves its line", o.Directive())
			}
		}
	})
}
