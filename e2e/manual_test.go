package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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

// A page's blocks marked sh are one script, which starts in an empty directory.
func TestTheManualsCommandsRun(t *testing.T) {
	blocks := regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	for path, text := range manualPages(t) {
		var script strings.Builder
		for _, block := range blocks.FindAllStringSubmatch(text, -1) {
			script.WriteString(block[1])
		}
		if script.Len() == 0 {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			d, tools := newDesk(t), t.TempDir()
			testbed.Need(t, testbed.Launcher())
			launcher, _ := exec.LookPath(testbed.Launcher())
			// Debian's Python is the one that has NumPy.
			for name, program := range map[string]string{"localsgd": testbed.Binary(t), "mpirun": launcher, "python3": "/usr/bin/python3"} {
				d.check(os.WriteFile(filepath.Join(tools, name), []byte("#!/bin/sh\nexec '"+program+"' \"$@\"\n"), 0o777))
			}
			command := testbed.Program(t, d.dir, "bash", "-eux", "-c", script.String())
			command.Env = append(command.Env, "PATH="+tools+":"+os.Getenv("PATH"))
			if got := testbed.Start(t, command).Wait(); got.Code != 0 {
				t.Errorf("exit %d\n%s", got.Code, got.Stderr)
			}
		})
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	links := regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
	for path, text := range manualPages(t) {
		for _, link := range links.FindAllStringSubmatch(regexp.MustCompile("(?s)```.*?```|`[^`]*`").ReplaceAllString(text, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
