package npz

import (
	"archive/zip"
	"bufio"
	"fmt"
	"io"
	"strings"
)

// SequenceMagic starts a file in which each array is a line with its name, and then what numpy.save writes. The Python
// package hands arrays over so, since a ZIP's checksum takes three times as long as the writing. It is never kept.
const SequenceMagic = "\x93localsgd arrays\n"

func isSequence(file io.ReaderAt) bool {
	head := make([]byte, len(SequenceMagic))
	_, err := file.ReadAt(head, 0)
	return err == nil && string(head) == SequenceMagic
}

// listSequence finds the arrays. The archive then has no members.
func (a *Archive) listSequence() error {
	const mostArrays = 16
	a.zip = &zip.Reader{}
	for at := int64(len(SequenceMagic)); at < a.size; {
		rest := bufio.NewReader(io.NewSectionReader(a.file, at, a.size-at))
		line, err := rest.ReadSlice('\n')
		if err != nil || len(a.sequence) == mostArrays {
			return fmt.Errorf("there is no array at byte %d", at)
		}
		x := Array{Name: strings.TrimSuffix(string(line), "\n")}
		at += int64(len(line))
		if x.Header, x.start, err = readHeader(rest); err != nil {
			return fmt.Errorf("the array %s: %w", x.Name, err)
		}
		if x.Len() > (a.size-at-x.start)/int64(x.Size) {
			return fmt.Errorf("the array %s is cut short", x.Name)
		}
		size := x.start + x.Len()*int64(x.Size)
		x.direct = io.NewSectionReader(a.file, at, size)
		a.sequence, at = append(a.sequence, x), at+size
	}
	return nil
}
