package source

import (
	"localsgd/collective"
	"localsgd/internal/data/source/libsvm"
	"localsgd/internal/data/source/raw"
)

// numberingBytes of a file's start are searched for a comment on how its indices count.
const numberingBytes = 1 << 10

// libsvmFormat is the format of LIBSVM text.
type libsvmFormat struct {
	files []File
	found []raw.Header
}

func openLIBSVM(comm collective.Comm, files []File) (format, error) {
	headers, err := describe(comm, files, func(i int) (raw.Header, error) {
		h := raw.Header{Name: files[i].Name}
		head, _ := files[i].head(numberingBytes, 0) // reading the rows reports any fault
		h.FirstIndex, h.Numbered = libsvm.FirstIndex(head)
		return h, nil
	})
	return libsvmFormat{files, headers}, err
}

func (f libsvmFormat) headers() []raw.Header { return f.found }

func (f libsvmFormat) read(rank, ranks int) Reader {
	parse := func(at Span, text []byte, r *raw.Record, visit Visitor) (raw.Skipped, error) {
		skipped := raw.Skipped{Empty: at.Lines}
		err := libsvm.Each(text, r, func(r *raw.Record) error {
			skipped.Empty--
			return visit(r)
		})
		return skipped, err
	}
	return textReader{lineCutter: newLineCutter(f.files, rank, ranks), parse: parse}
}
