package load

import (
	"bytes"
	"compress/gzip"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"localsgd/internal/testbed"
)

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // a buffer cannot fail
	_ = w.Close()
	return packed.String()
}

func packedBy(t *testing.T, program, text string) string {
	testbed.Need(t, program)
	command := exec.Command(program, "-c")
	command.Stdin = strings.NewReader(text)
	packed, err := command.Output()
	check(t, err)
	return string(packed)
}

func TestCompressedFiles(t *testing.T) {
	text, want := randomLIBSVM(rand.New(rand.NewPCG(4, 4)), 40, 5, 0.7)
	for _, program := range []string{"gzip", "bzip2", "xz", "zstd"} {
		t.Run(program, func(t *testing.T) {
			packed := packedBy(t, program, text)
			equal(t, "rows", mustLoad(t, Options{Paths: saved(t, packed)}).rows(), want)
			// Parallel compressors write several streams, one after the other.
			joined := packedBy(t, program, text[:100]) + packedBy(t, program, text[100:])
			equal(t, "rows of joined streams", mustLoad(t, Options{Paths: saved(t, joined)}).rows(), want)

			spoilt := []byte(packed)
			spoilt[len(spoilt)/2] ^= 0x10
			mustRefuse(t, Options{Paths: saved(t, string(spoilt))}, "truncated or damaged")
			for end := 6; end < len(packed); end += max(1, min(end, len(packed)-end)/8) {
				// The first file is whole, so that the fault is met while rows are read.
				if _, err := whole.load(t, Options{Paths: saved(t, text, packed[:end])}); err == nil || !strings.Contains(err.Error(),
					"/b: the archive is truncated") {
					t.Errorf("with %d of %d bytes: %v", end, len(packed), err)
				}
			}
		})
	}
}

func TestDirectoryOfParts(t *testing.T) {
	text, want := randomLIBSVM(rand.New(rand.NewPCG(5, 5)), 40, 5, 0.7)
	lines := strings.SplitAfter(text, "\n")
	part := func(from, to int) string { return strings.Join(lines[from:to], "") }
	dir := filepath.Dir(saved(t, "", gzipped(part(0, 9)), strings.TrimSpace(part(9, 20)), gzipped(part(20, 25)), gzipped(part(25, 31)),
		part(31, 40))[0])
	for _, skipped := range []string{"_SUCCESS", ".b.crc"} {
		check(t, os.WriteFile(filepath.Join(dir, skipped), []byte("no data"), 0o666))
	}
	equal(t, "rows", mustLoad(t, Options{Paths: []string{dir}, Workers: 7}).rows(), want)
	mustRefuse(t, Options{Paths: []string{t.TempDir()}}, "holds no data files")
}

func TestStandardInputLeavesNothingBehind(t *testing.T) {
	input, err := os.Open(saved(t, gzipped("x,y\n1,a\n2,b\n"))[0])
	check(t, err)
	defer func(usual *os.File) { os.Stdin = usual }(os.Stdin)
	os.Stdin = input
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	got, err := whole.load(t, Options{Paths: []string{"-"}})
	check(t, err)
	equal(t, "rows", got.rows(), []stored{dense(-1, 1), dense(1, 2)})
	left, err := os.ReadDir(temporary)
	check(t, err)
	equal(t, "temporary files", len(left), 0)
	if _, err := cuts[2].load(t, Options{Paths: []string{"-"}}); err == nil || !strings.Contains(err.Error(),
		"a pipe can feed only one process") {
		t.Errorf("on three ranks: %v", err)
	}
}
