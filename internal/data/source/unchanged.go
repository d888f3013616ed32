package source

import (
	"errors"
	"io"
	"os"
)

var errChanged = errors.New("it was replaced or rewritten while it was being read; let its writer finish, and run the command again")

// unchangedReader makes sure that every piece comes from the file that was first opened.
// Holding the files open would not stop a writer, and a directory may have more than a process may hold.
type unchangedReader struct {
	Reader
	files []File
}

func (r unchangedReader) Next(scratch *Scratch, visit Visitor) (Span, error) {
	at, err := r.Reader.Next(scratch, visit)
	if !errors.Is(err, io.EOF) && r.files[at.File].changed() {
		return at, errChanged // which explains any other error
	}
	return at, err
}

func (f File) changed() bool {
	if f.here == nil {
		return false
	}
	opened, err := f.here.check()
	if err != nil {
		return false // reading it has said so
	}
	now, err := os.Stat(f.here.path)
	return err != nil || !os.SameFile(now, opened) || now.Size() != opened.Size() || !now.ModTime().Equal(opened.ModTime())
}
