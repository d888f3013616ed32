package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/testbed"
)

func manualPages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("../docs/*.md")
	top, _ := filepath.Glob("../*.md")
	pages := map[string]string{}
	for _, path := range append(paths, top...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Error(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func blocksOf(page, language string) string {
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		script.WriteString(block[1])
	}
	return script.String()
}

// A page's blocks marked sh are one script, which starts in an empty directory. Those marked
// python are another, which follows it there. Blocks marked shell are not run.
func TestTheManualsCommandsRun(t *testing.T) {
	estimators, err := filepath.Abs("../python")
	if err != nil {
		t.Fatal(err)
	}
	for path, text := range manualPages(t) {
		shell, python := blocksOf(text, "sh"), blocksOf(text, "python")
		if strings.Contains(python, "import onnxruntime") {
			python = "" // Debian lacks it, so make test-peers runs this one
		}
		if shell+python == "" {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			d, tools := newWorkdir(t), t.TempDir()
			testbed.Need(t, testbed.Launcher())
			launcher, _ := exec.LookPath(testbed.Launcher())
			// Debian's Python is the one that has NumPy.
			for name, program := range map[string]string{"localsgd": testbed.Binary(t), "mpirun": launcher, "python3": "/usr/bin/python3"} {
				d.check(os.WriteFile(filepath.Join(tools, name), []byte("#!/bin/sh\nexec '"+program+"' \"$@\"\n"), 0o777))
			}
			for _, words := range [][]string{{"bash", "-eux", "-c", shell}, {"/usr/bin/python3", "-W", "error::UserWarning", "-c", python}} {
				command := testbed.Program(t, d.dir, words[0], words[1:]...)
				command.Env = append(command.Env, "PATH="+tools+":"+os.Getenv("PATH"), "PYTHONPATH="+estimators, "LOCALSGD=")
				if got := testbed.Start(t, command).Wait(); got.Code != 0 {
					t.Fatalf("%s: exit %d\n%s", words[0], got.Code, got.Stderr)
				}
			}
		})
	}
}

// anchorsOf lists a page's headings as GitHub links to them.
func anchorsOf(page string) (anchors []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\pL\pN _-]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, "#"+strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	links := regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	pages := manualPages(t)
	for path, text := range pages {
		for _, link := range links.FindAllStringSubmatch(regexp.MustCompile("(?s)```.*?```|`[^`]*`").ReplaceAllString(text, ""), -1) {
			target := filepath.Join(filepath.Dir(path), cmp.Or(link[1], filepath.Base(path)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if link[2] != "" && !slices.Contains(anchorsOf(pages[target]), link[2]) {
				t.Errorf("%s: %s has no heading %s", path, target, link[2])
			}
		}
	}
}
