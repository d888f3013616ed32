package store

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	path, broken := filepath.Join(dir, "file"), errors.New("broken")
	write := func(data []byte, result error) error {
		return WriteFile(path, func(w io.Writer) error {
			_, err := w.Write(data)
			return errors.Join(err, result)
		})
	}
	if err := write([]byte("old"), nil); err != nil {
		t.Fatal(err)
	}
	if err := write(make([]byte, 1<<20), broken); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	text, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); string(text) != "old" || len(entries) != 1 {
		t.Errorf("the file holds %d bytes, among %v", len(text), entries)
	}
}

func TestReadMember(t *testing.T) {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	if err := errors.Join(AddMember(archive, "name", []byte("payload")), archive.Close()); err != nil {
		t.Fatal(err)
	}
	read := func(data []byte, limit int) ([]byte, error) {
		reader, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		return ReadMember(reader, "name", limit)
	}
	if data, err := read(file.Bytes(), 7); string(data) != "payload" || err != nil {
		t.Errorf("at the limit: %q, %v", data, err)
	}
	if _, err := read(file.Bytes(), 6); err == nil {
		t.Error("a member past the limit was read")
	}
	if _, err := read(bytes.Replace(file.Bytes(), []byte("payload"), []byte("paylord"), 1), 7); !errors.Is(err, zip.ErrChecksum) {
		t.Errorf("a changed byte gave %v", err)
	}
}

func TestATaskLeavesTheSameBytesInPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	write := func(number int, text string) os.FileInfo {
		err := Output{Shared: true, Force: true}.WriteFile(path, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return err
		})
		got, _ := os.ReadFile(path)
		files, _ := os.ReadDir(filepath.Dir(path))
		if err != nil || string(got) != text || len(files) != 1 {
			t.Fatalf("task %d wrote %q and left %v: %v", number, got, files, err)
		}
		info, _ := os.Stat(path)
		return info
	}
	if first := write(0, "same"); !os.SameFile(first, write(1, "same")) {
		t.Error("the second task replaced the file that the first may be reading")
	}
	write(2, "other")
}
