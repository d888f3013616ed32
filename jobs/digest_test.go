package jobs

import (
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"localsgd/jobs/sweepdir"
)

func TestADirectorysDigestCoversWhatTrainReads(t *testing.T) {
	for changed, c := range map[string]struct{ now, older bool }{
		"part-0": {true, true}, "day/part-1": {true, false}, "day/part-2": {true, false}, "_SUCCESS": {false, true}, ".crc": {false, false},
	} {
		base := t.TempDir()
		write := func(name, text string) {
			path := filepath.Join(base, "data", name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
				t.Fatal(err)
			}
		}
		for _, name := range []string{"part-0", "day/part-1", "_SUCCESS", ".crc"} {
			write(name, name)
		}
		now := &manifest{Manifest: sweepdir.Manifest{Base: base}, Files: map[string]fileDigest{}}
		if err := errors.Join(now.addFile("data"), now.sumFiles(nil)); err != nil {
			t.Fatal(err)
		}
		// This is what the first release stored for the directory, but for the date.
		const top = "_SUCCESS" + "part-0"
		older := &manifest{Manifest: sweepdir.Manifest{Base: base}, Files: map[string]fileDigest{"data": {Bytes: int64(len(top)),
			CRC32: crc32.ChecksumIEEE([]byte(top))}}}
		if err := errors.Join(now.checkFiles(), older.checkFiles()); err != nil {
			t.Fatal(err)
		}
		write(changed, "some other rows")
		if errNow, errOlder := now.checkFiles(), older.checkFiles(); (errNow != nil) != c.now || (errOlder != nil) != c.older {
			t.Errorf("after writing %s, a sweep says %v, and an older one %v", changed, errNow, errOlder)
		}
	}
}
