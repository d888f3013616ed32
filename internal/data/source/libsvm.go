package source

import (
	"localsgd/internal/data/source/libsvm"
	"localsgd/internal/data/source/raw"
)

// numberingBytes of a file's start are searched for a comment on how its indices count.
const numberingBytes = 1 << 10

// libsvmFormat is the format of LIBSVM text.
type libsvmFormat []File

func (f libsvmFormat) headers() (headers []raw.Header) {
	for _, file := range f {
		h := raw.Header{Name: file.Name}
		head, _ := file.head(numberingBytes, 0) // reading the rows reports any fault
		h.FirstIndex, h.Numbered = libsvm.FirstIndex(head)
		headers = append(headers, h)
	}
	return headers
}

func (f libsvmFormat) read(rank, ranks int) Reader {
	return textReader{newLineCutter(f, rank, ranks), func(at Span, text []byte, r *raw.Record, visit Visitor) (raw.Skipped, error) {
		skipped := raw.Skipped{Empty: at.Lines}
		err := libsvm.Each(text, r, func(r *raw.Record) error {
			skipped.Empty--
			return visit(r)
		})
		return skipped, err
	}}
}
