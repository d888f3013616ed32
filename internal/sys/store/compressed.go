package store

import (
	"archive/zip"
	"io"

	"github.com/klauspost/compress/flate"
)

// firstDay is 1980-01-01, the earliest date that zip has.
const firstDay = 1<<5 | 1

// NewCompressedMember is [NewMember] for contents that are mostly zeros.
func NewCompressedMember(archive *zip.Writer, name string) (io.Writer, error) {
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	return archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, ModifiedDate: firstDay})
}
