package source

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"localsgd/internal/data/source/records"
)

// decompressor goes by a file's first bytes, whatever its name. It is nil for a file that is not compressed.
func decompressor(head []byte) func(io.Reader) (io.Reader, error) {
	switch {
	case hasPrefix(head, "\x1f\x8b"):
		return func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
	case hasPrefix(head, "BZh") && (len(head) < 10 || hasPrefix(head[4:], "1AY&SY", "\x17rE8P\x90")): // a block, or the end
		return func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }
	case hasPrefix(head, "\xfd7zXZ\x00"):
		return func(r io.Reader) (io.Reader, error) { return xz.NewReader(&xzEnding{Reader: r}) }
	case hasPrefix(head, "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"): // pzstd starts with a frame that is to be skipped
		return newZstd
	}
	return nil
}

// Every rank holds a zstd file's window, so its size is limited.
const maxZstdWindow = 512 << 20

// With a concurrency of 1 the decoder starts no goroutine, and needs no Close.
func newZstd(r io.Reader) (io.Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
}

const headBytes = 64 << 10

// needsDecoding reports whether a file that starts so cannot be cut at any "\n".
func needsDecoding(head []byte) bool {
	return decompressor(head) != nil || hasPrefix(head, "\xff\xfe", "\xfe\xff") || endsLinesWithCR(head) || records.IsDocument(head)
}

func endsLinesWithCR(head []byte) bool {
	return bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head[:max(0, len(head)-1)], '\r') >= 0
}

// decode opens a file as UTF-8 text whose lines end in "\n".
func (f File) decode() (io.ReadCloser, error) {
	if f.Workbook {
		sheet, err := f.here.sheet()
		return io.NopCloser(bytes.NewReader(sheet.CSV)), err
	}
	handle, err := f.open()
	if err != nil {
		return nil, err
	}
	plain, err := f.unpack(handle)
	if err != nil {
		return nil, errors.Join(damaged(err), handle.Close())
	}
	text := bufio.NewReaderSize(transform.NewReader(plain, unicode.BOMOverride(cmp.Or(f.here.encoding, encoding.Nop).NewDecoder())),
		headBytes)
	plain = text
	if head, _ := text.Peek(headBytes); records.IsDocument(head) {
		plain = records.Lines(text, MaxLineBytes)
	} else if endsLinesWithCR(head) {
		plain = crToLF{text}
	}
	return struct {
		io.Reader
		io.Closer
	}{plain, handle}, nil
}

func (f File) unpack(handle *os.File) (plain io.Reader, err error) {
	if f.Member != "" {
		plain, err = f.openMember(handle)
		return &archive{Reader: plain}, err
	}
	packed := bufio.NewReaderSize(handle, headBytes)
	head, _ := packed.Peek(headBytes)
	if decompress := decompressor(head); decompress != nil {
		plain, err = decompress(packed)
		return &archive{Reader: plain}, err
	}
	return packed, nil
}

// head returns the start of a file's text, with the offsets that its pieces will have.
// With lines above 0, it holds at least so many whole lines if the file does, and no part of one.
func (f File) head(size int64, lines int) ([]byte, error) {
	open := f.decode
	if !f.Stream {
		open = func() (io.ReadCloser, error) { return f.open() }
	}
	from, err := open()
	if err != nil {
		return nil, err
	}
	defer from.Close()
	var text bytes.Buffer
	for {
		if _, err := io.CopyN(&text, from, max(size, int64(text.Len()))); errors.Is(err, io.EOF) || err == nil && lines == 0 {
			return padLines(text.Bytes()), nil
		} else if err != nil {
			return nil, err
		}
		if bytes.Count(text.Bytes(), []byte{'\n'}) >= lines {
			return padLines(text.Bytes()[:bytes.LastIndexByte(text.Bytes(), '\n')+1]), nil
		}
		if text.Len() >= MaxLineBytes {
			return nil, errLongLine
		}
	}
}

// archive marks a decompressor's errors, so that a file cut short is never taken
// for a file that ends.
type archive struct {
	io.Reader
	err error
}

func (a *archive) Read(p []byte) (n int, err error) {
	if a.err == nil {
		n, a.err = a.Reader.Read(p)
		if a.err != nil && a.err != io.EOF { //nolint:errorlint // io.EOF is never wrapped
			a.err = damaged(a.err)
		}
	}
	return n, a.err
}

// xzEnding insists on the two letters that end an .xz file. The library takes a file
// that is cut at the start of a block for a whole one.
type xzEnding struct {
	io.Reader
	last []byte // before any padding
}

func (x *xzEnding) Read(p []byte) (int, error) {
	n, err := x.Reader.Read(p)
	if data := bytes.TrimRight(p[:n], "\x00"); len(data) > 0 {
		x.last = append(append(x.last[:0], x.last[max(0, len(x.last)-1):]...), data[max(0, len(data)-2):]...)
	}
	if errors.Is(err, io.EOF) && !bytes.HasSuffix(x.last, []byte("YZ")) {
		err = errors.New("it has no ending")
	}
	return n, err
}

func damaged(err error) error {
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return fmt.Errorf("it was compressed with a window of more than %d MiB, the limit; unpack it with zstd -d --long=31, "+
			"or compress it with --long=29 at most", maxZstdWindow>>20)
	}
	return errors.New("the archive is truncated or damaged (" + err.Error() + "); fetch or compress it again")
}

type crToLF struct{ io.Reader }

func (r crToLF) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
