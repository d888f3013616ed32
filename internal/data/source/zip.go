package source

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"localsgd/internal/data/source/workbook"
)

func isZip(head []byte) bool { return hasPrefix(head, "PK\x03\x04", "PK\x05\x06") }

// aboutTheData matches what comes with a table in an archive.
var aboutTheData = regexp.MustCompile(
	`(?i)^__MACOSX/|(^|/)(\.[^/]*|(readme|licen[cs]e|index)(\.txt)?|[^/]*\.(md|pdf|names|html?|docx?|rtf))$`)

// lookInside tells a workbook, and an archive of one table, from NumPy's arrays.
func (c *Contents) lookInside(handle *os.File) error {
	archive, err := zip.NewReader(handle, c.Size)
	if err != nil {
		return damaged(err)
	}
	var tables []string
	for _, member := range archive.File {
		switch {
		case path.Ext(member.Name) == ".npy":
			return nil
		case member.Name == "xl/workbook.bin" || member.Name == "mimetype":
			return errors.New("workbooks in .xlsb and .ods cannot be read; save it as .xlsx or CSV")
		case !strings.HasSuffix(member.Name, "/") && !aboutTheData.MatchString(member.Name):
			tables = append(tables, member.Name)
		}
	}
	switch c.Stream, c.Workbook = true, workbook.Is(archive); {
	case c.Workbook:
	case len(tables) == 1:
		c.Member = tables[0]
	default:
		return fmt.Errorf("the ZIP archive must hold one table, and holds %d files %q; unpack it, and give the ones that you want",
			len(tables), tables[:min(8, len(tables))])
	}
	return nil
}

// openMember reads the table in an archive. Its end verifies the checksum.
func (f File) openMember(handle *os.File) (io.Reader, error) {
	archive, err := zip.NewReader(handle, f.Size)
	if err != nil {
		return nil, err
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	i := slices.IndexFunc(archive.File, func(member *zip.File) bool { return member.Name == f.Member })
	const encrypted, bestDeflation = 1, 1032
	switch {
	case i < 0:
		return nil, errChanged
	case archive.File[i].Flags&encrypted != 0 || archive.File[i].Method != zip.Store && archive.File[i].Method != zip.Deflate:
		return nil, errors.New("its table is encrypted, or packed by another method than deflate, so that it must be unpacked first")
	case archive.File[i].UncompressedSize64 > bestDeflation*uint64(f.Size):
		return nil, fmt.Errorf("it claims to unpack to %d bytes", archive.File[i].UncompressedSize64)
	}
	return archive.File[i].Open()
}

// readSheet is called once on each rank that reads a workbook.
func (f File) readSheet() (workbook.Sheet, error) {
	handle, err := f.open()
	if err != nil {
		return workbook.Sheet{}, err
	}
	defer handle.Close()
	return workbook.Read(io.NewSectionReader(handle, 0, f.Size))
}
