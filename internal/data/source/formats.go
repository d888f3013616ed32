package source

import (
	"bytes"
	"regexp"

	"localsgd/collective"
	"localsgd/internal/data/npz"
	"localsgd/internal/data/source/arrow"
	"localsgd/internal/data/source/columnar"
	"localsgd/internal/data/source/csv"
	"localsgd/internal/data/source/parquet"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/data/source/records"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// A format reads one kind of file.
type format interface {
	// headers says what each file holds.
	headers() []raw.Header
	// read starts a pass over a rank's share of the input.
	read(rank, ranks int) Reader
}

// A sampler is a format that can visit a file's first records alone.
type sampler interface {
	sample(file int, visit Visitor) bool
}

type fileKind int

const (
	undecided fileKind = iota
	libsvmKind
	tableKind
	npzKind
	parquetKind
	arrowKind
	jsonKind
)

// openFormat looks at what the files hold. All ranks call it together, and agree.
func openFormat(comm collective.Comm, threads int, files []File, hints raw.Hints) (format, error) {
	var kind fileKind
	err := cluster.OnRoot(comm, func() (err error) {
		for i := 0; i < len(files) && kind == undecided && err == nil; i++ {
			kind, err = files[i].kind(hints)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	kind = cluster.FromRoot(comm, kind)
	switch {
	case kind == tableKind, kind == undecided && (hints.Table || hints.Header != ""):
		return openCSV(comm, threads, files, hints)
	case kind == parquetKind:
		return openBatches(comm, threads, files, hints, openParquet)
	case kind == arrowKind:
		return openBatches(comm, threads, files, hints, openArrow)
	case kind == jsonKind:
		return openJSON(comm, threads, files, hints)
	case kind == npzKind:
		return openArrays(comm, threads, files)
	}
	return openLIBSVM(comm, files)
}

// isBinary reports whether a file that starts so is read where it lies, and never as text.
func isBinary(head []byte) bool {
	return isZip(head) || isParquet(head) || isArrow(head) || isSequence(head)
}

func isSequence(head []byte) bool { return hasPrefix(head, npz.SequenceMagic) }

func isArrow(head []byte) bool { return hasPrefix(head, arrow.Magic+"\x00", columnar.Continuation) }

// isParquet goes by a page's first byte, or any zero, to tell it from a table whose first column is PAR1.
func isParquet(head []byte) bool {
	return hasPrefix(head, parquet.Magic+"\x15") || hasPrefix(head, parquet.Magic) && bytes.IndexByte(head, 0) >= 0
}

// kind goes by a file's contents, since data sets are named in any way.
func (f File) kind(hints raw.Hints) (fileKind, error) {
	head, err := f.head(headBytes, 0)
	switch {
	case err != nil:
		return undecided, Unreadable(f.Name, err)
	case f.Workbook:
		return tableKind, nil
	case isBinary(head) && f.Stream:
		return undecided, fault.Input("%s: this is a Parquet, Arrow, Excel or .npz file, or an archive, that was compressed as a whole; "+
			"unpack it first", f.Name)
	case isZip(head), isSequence(head):
		return npzKind, nil
	case isParquet(head):
		return parquetKind, nil
	case isArrow(head):
		return arrowKind, nil
	case records.AreLines(head):
		return jsonKind, nil
	case records.AreOther(head):
		return undecided, named(f, records.ErrNotRecords)
	case hasPrefix(head, npz.Magic):
		return undecided, fault.Input("%s: this is a single NumPy array; save the features and labels together, "+
			"with numpy.savez(file, X=X, y=y)", f.Name)
	case hasPrefix(head, "PARE") && bytes.IndexByte(head, 0) >= 0:
		return undecided, fault.Input("%s: this Parquet file is encrypted; write it without encryption", f.Name)
	case hasPrefix(head, "\x89HDF", "\xd0\xcf\x11\xe0", "FEA1\x00"):
		return undecided, fault.Input("%s: HDF5, Feather 1, and Excel's .xls and encrypted workbooks cannot be read; "+
			"save the data as CSV, Parquet, .xlsx or .npz", f.Name)
	case len(head) > tarMagicAt && hasPrefix(head[tarMagicAt:], "ustar\x00", "ustar  \x00"):
		return undecided, fault.Input("%s: this is a tar archive; unpack it with tar -xf, and give the files or their directory", f.Name)
	case hints.Separator != "" && kindOfText(head) != libsvmKind:
		return tableKind, nil
	case hints.FirstRules:
	case arff.Match(head):
		return undecided, fault.Input("%s: this is Weka's ARFF format, which cannot be read; keep the lines after @data, which are CSV",
			f.Name)
	case isVowpalWabbit(head):
		return undecided, fault.Input("%s: this is Vowpal Wabbit's format, which cannot be read; save the data as CSV or LIBSVM, "+
			"or if it is a table, add --separator bar", f.Name)
	}
	return kindOfText(head), nil
}

const tarMagicAt = 257

var (
	arff = regexp.MustCompile(`(?i)\A\x{feff}?(\s*%.*\n)*\s*@relation\s`)
	// A label, and after a bar a namespace with features, or a name:value, or words to the line's end.
	vowpalWabbit = regexp.MustCompile(`^-?[\d.]+ [^|,;\t]*\|(\w+ +[^\s|]| +[^\s|]*[^\d\s|]:[-\d.]|( +[^\s|]+){2,}\s*$)`)
)

func isVowpalWabbit(head []byte) bool {
	const examined = 20
	lines := 0
	for line := range bytes.Lines(head) {
		if lines == examined || len(bytes.TrimSpace(line)) == 0 {
			break
		}
		if !vowpalWabbit.Match(line) {
			return false
		}
		lines++
	}
	return lines > 0
}

// entries matches the start of a LIBSVM line that has a feature. A time in a table, as in
// 2024-12-31 12:30,5, does not match.
var entries = regexp.MustCompile(`^\s*([-+]?[\d,]*\.?\d*(:\S*)?\s+\w+:[^\s:;|]*|[^\s,;|]+\s+\w+:[^\s:,;|]*|\d+:[^\s:,;|]*)` +
	`(\s+\w+:[^\s:;|]*)*\s*$`)

// libsvmEntry matches a line that is meant as LIBSVM, though it may be malformed.
var libsvmEntry = regexp.MustCompile(`^\S+\s+\w+:`)

// kindOfText lets the first lines vote.
func kindOfText(head []byte) fileKind {
	const voters, examined = 40, 200
	var asLIBSVM, asTable, spaced int
	for line := range bytes.Lines(bytes.TrimPrefix(head, []byte("\ufeff"))) {
		data, _, _ := bytes.Cut(line, []byte{'#'})
		data = bytes.TrimSpace(data)
		if len(data) > examined {
			data = data[:max(1, bytes.LastIndexAny(data[:examined], " \t,;|"))]
		}
		switch {
		case entries.Match(data):
			asLIBSVM++
		case bytes.ContainsAny(data, csv.Separators):
			asTable++
		case bytes.IndexByte(data, ' ') >= 0 && !libsvmEntry.Match(data):
			spaced++
		}
		if asLIBSVM+asTable+spaced == voters {
			break
		}
	}
	switch {
	case asTable > asLIBSVM, spaced > 0 && asLIBSVM == 0:
		return tableKind
	case asLIBSVM > 0:
		return libsvmKind
	}
	return undecided
}
