// Package workbook turns a sheet of an Excel workbook into CSV, with a line for each of its rows.
// Titles, headers and the kinds of cells are then found as in any other table.
package workbook

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"localsgd/internal/data/source/cell"
)

// MaxBytes is the limit on a workbook once it is unpacked, and on its sheet as CSV.
const MaxBytes = 512 << 20

var errTooLarge = fmt.Errorf("the workbook unpacks to more than %d MiB, the limit; save the sheet as CSV", MaxBytes>>20)

// Is reports whether an archive is a workbook.
func Is(archive *zip.Reader) bool {
	return slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Name == "xl/workbook.xml" })
}

// Sheet is the first visible sheet that has several columns, or failing that one. A sheet of notes seldom has more.
type Sheet struct {
	CSV []byte
	// Note names it, if there are others.
	Note string
}

func damaged(cause any) error {
	return fmt.Errorf("the workbook is truncated or damaged (%v); fetch or save it again", cause)
}

// Read reads a workbook.
func Read(file *io.SectionReader) (s Sheet, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(cause)
		}
	}()
	if err := verify(file); err != nil {
		return s, err
	}
	book, err := excelize.OpenReader(file, excelize.Options{UnzipSizeLimit: MaxBytes, UnzipXMLSizeLimit: MaxBytes})
	if err != nil {
		return s, damaged(err)
	}
	defer book.Close()
	simplifyFormats(book)
	names := slices.DeleteFunc(book.GetSheetList(), func(name string) bool {
		visible, _ := book.GetSheetVisible(name)
		return !visible
	})
	chosen := ""
	for _, name := range names {
		text, width, err := readSheet(book, name)
		if err != nil {
			return s, err
		}
		if width > 1 || width == 1 && s.CSV == nil {
			s.CSV, chosen = text, name
		}
		if width > 1 {
			break
		}
	}
	if others := slices.DeleteFunc(names, func(name string) bool { return name == chosen }); chosen != "" && len(others) > 0 {
		s.Note = fmt.Sprintf("the sheet %q is read, and not %q; to read another, move it to the front", chosen, others)
	}
	return s, nil
}

// verify checks the sizes and checksums of the parts. The library takes a part that fails for one that ends.
func verify(file *io.SectionReader) error {
	archive, err := zip.NewReader(file, file.Size())
	if err != nil {
		return damaged(err)
	}
	left := uint64(MaxBytes)
	for _, part := range archive.File {
		if part.UncompressedSize64 > left {
			return errTooLarge
		}
		left -= part.UncompressedSize64
	}
	for _, part := range archive.File {
		data, err := part.Open()
		if err == nil {
			_, err = io.Copy(io.Discard, data)
		}
		if err != nil {
			return damaged(err)
		}
	}
	return nil
}

var (
	literals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]`)
	elapsed  = regexp.MustCompile(`(?i)\[(h+|m+|s+)\]`)
	padding  = regexp.MustCompile(`^00+$`)
)

// simplifyFormats leaves three formats: one that shows a colon in any date or time, leading zeros,
// and the general one. A stream of rows tells no cell's format, and a date is stored as a number.
func simplifyFormats(book *excelize.File) {
	if book.Styles == nil || book.Styles.CellXfs == nil {
		return
	}
	custom := map[int]string{}
	if book.Styles.NumFmts != nil {
		for _, format := range book.Styles.NumFmts.NumFmt {
			custom[format.NumFmtID] = format.FormatCode
		}
	}
	const general, clock = 0, 21
	for _, style := range book.Styles.CellXfs.Xf {
		if style.NumFmtID == nil {
			continue
		}
		id := *style.NumFmtID
		isDate := id >= 14 && id <= 22 || id >= 27 && id <= 36 || id == 45 || id == 47 || id >= 50 && id <= 58 // by ECMA-376, 18.8.30
		if code, ok := custom[id]; ok {
			isDate = strings.ContainsAny(literals.ReplaceAllString(code, ""), "ymdhsYMDHS") && !elapsed.MatchString(code)
		}
		if isDate {
			*style.NumFmtID = clock
		} else if !padding.MatchString(custom[id]) {
			*style.NumFmtID = general
		}
	}
}

// readSheet also counts the columns.
func readSheet(book *excelize.File, name string) ([]byte, int, error) {
	stored, err := book.Rows(name)
	shown, errShown := book.Rows(name)
	properties, errProperties := book.GetWorkbookProps()
	if err := errors.Join(err, errShown, errProperties); err != nil {
		return nil, 0, damaged(err)
	}
	from1904 := properties.Date1904 != nil && *properties.Date1904
	var rows [][]string
	width, size := 0, 0
	for stored.Next() && shown.Next() {
		row, err := stored.Columns(excelize.Options{RawCellValue: true})
		looks, errShown := shown.Columns()
		if err := errors.Join(err, errShown); err != nil {
			return nil, 0, damaged(err)
		}
		for k := range min(len(row), len(looks)) {
			row[k] = cellText(row[k], looks[k], from1904)
			size += len(row[k])
		}
		const cellBytes = 16 // of a string's header
		if rows, width = append(rows, row), max(width, len(row)); size+len(rows)*width*cellBytes > 2*MaxBytes {
			return nil, 0, errTooLarge
		}
	}
	if err := stored.Error(); err != nil {
		return nil, 0, damaged(err)
	}
	return toCSV(rows, width)
}

// toCSV leaves out the margin of empty columns at the left.
func toCSV(rows [][]string, width int) ([]byte, int, error) {
	margin := width
	for _, row := range rows {
		if first := slices.IndexFunc(row, func(text string) bool { return text != "" }); first >= 0 {
			margin = min(margin, first)
		}
	}
	if margin == width {
		return nil, 0, nil
	}
	var text bytes.Buffer
	out, line := csv.NewWriter(&text), make([]string, width)
	for _, row := range rows {
		clear(line[copy(line, row):])
		_ = out.Write(line[margin:]) // Error has it
	}
	out.Flush()
	return text.Bytes(), width - margin, out.Error()
}

var oneLine = strings.NewReplacer("\n", " ", "\r", " ")

// cellText has all the digits that are stored, and not only those that are shown.
func cellText(stored, shown string, from1904 bool) string {
	number, err := strconv.ParseFloat(stored, 64)
	switch {
	case err != nil || stored == shown:
		return oneLine.Replace(stored)
	case shown == "TRUE" || shown == "FALSE":
		return strings.ToLower(shown)
	case cell.IsPadded([]byte(shown)) && number == math.Trunc(number):
		return shown
	case !strings.Contains(shown, ":"):
		return stored
	}
	start := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	const clock, millisecondsADay, march1900 = "15:04:05.999", 24 * 60 * 60 * 1000, 61
	layout := time.DateOnly + " " + clock
	switch {
	case number < 1:
		layout = clock
	case from1904:
		start = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case number < march1900: // Excel counts a 29 February 1900
		start = start.AddDate(0, 0, 1)
	}
	return strings.TrimSuffix(time.UnixMilli(start.UnixMilli()+int64(math.Round(number*millisecondsADay))).UTC().Format(layout),
		" 00:00:00")
}
