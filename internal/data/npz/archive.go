package npz

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"localsgd/internal/sys/store"
)

// Archive is an open .npz file.
type Archive struct {
	zip  *zip.Reader
	file io.ReaderAt
	size int64
	// sequence has the arrays of a file that starts with [SequenceMagic].
	sequence []Array
}

// Open reads an archive's list of members.
func Open(path string) (*Archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		_ = file.Close() // it was only read
		return nil, damaged(err)
	}
	return open(file, size)
}

// OpenBytes is [Open] for an archive in memory.
func OpenBytes(data []byte) (*Archive, error) { return open(bytes.NewReader(data), int64(len(data))) }

func open(file io.ReaderAt, size int64) (*Archive, error) {
	a := &Archive{file: file, size: size}
	var err error
	if isSequence(file) {
		err = a.listSequence()
	} else {
		a.zip, err = zip.NewReader(file, size)
	}
	if err != nil {
		a.Close()
		return nil, damaged(err)
	}
	a.zip.RegisterDecompressor(zip.Deflate, flate.NewReader)
	return a, nil
}

func damaged(cause error) error { return fmt.Errorf("the archive is truncated or damaged: %w", cause) }

// Close ends the use of the archive and its arrays.
func (a *Archive) Close() {
	if file, ok := a.file.(io.Closer); ok {
		_ = file.Close() // it was only read
	}
}

// Names lists the members as numpy.load does, without ".npy".
func (a *Archive) Names() (names []string) {
	for _, member := range a.zip.File {
		names = append(names, strings.TrimSuffix(member.Name, ".npy"))
	}
	for _, x := range a.sequence {
		names = append(names, x.Name)
	}
	return names
}

// MetaName is the member that holds what is not an array.
const MetaName = "meta.json"

// Meta returns that member, or an error that wraps fs.ErrNotExist.
func (a *Archive) Meta() ([]byte, error) {
	const largest = 256 << 20
	return store.ReadMember(a.zip, MetaName, largest)
}

// Array is one array of an archive. Only one that is not compressed is safe for concurrent use.
type Array struct {
	Header
	Name   string
	member *zip.File
	// The elements start this far into the member.
	start int64
	// direct reads a member that is not compressed.
	direct io.ReaderAt
	// stream reads one that is, and has passed so many bytes.
	stream io.Reader
	passed int64
}

// Array opens the first of the named arrays that there is, or returns nil.
func (a *Archive) Array(names ...string) (*Array, error) {
	have := a.Names()
	for _, name := range names {
		if i := slices.Index(have, name); i >= 0 && a.sequence != nil {
			return &a.sequence[i], nil
		} else if i >= 0 {
			array := &Array{Name: name, member: a.zip.File[i]}
			if err := array.open(a); err != nil {
				return nil, fmt.Errorf("the array %s: %w", name, err)
			}
			return array, nil
		}
	}
	return nil, nil
}

func (x *Array) open(a *Archive) (err error) {
	offset, err := x.member.DataOffset()
	if err != nil {
		return err
	}
	if x.stream, err = x.member.Open(); err != nil {
		return err
	}
	if x.Header, x.start, err = readHeader(x.stream); err != nil {
		return err
	}
	x.passed = x.start
	const bestDeflation = 1032
	held := min(x.member.CompressedSize64, uint64(max(0, a.size-offset)))
	if x.member.Method == zip.Store {
		x.direct = io.NewSectionReader(a.file, offset, int64(held))
	} else {
		held *= bestDeflation
	}
	held = min(held, x.member.UncompressedSize64)
	if x.Len() > (int64(held)-x.start)/int64(x.Size) {
		return fmt.Errorf("its header claims the shape %v, or %.3g bytes, and the archive holds at most %d of them; "+
			"it is truncated or damaged",
			x.Shape, float64(x.Len())*float64(x.Size), held)
	}
	return nil
}

// Compressed reports whether the array can only be read forwards.
func (x *Array) Compressed() bool { return x.direct == nil }

// Read appends n elements, from the first onwards, to raw. Of a compressed array,
// each read must start after the one before; the last verifies the checksum.
func (x *Array) Read(raw []byte, first, n int64) ([]byte, error) {
	if first < 0 || n < 0 || n > x.Len()-first {
		return raw, fmt.Errorf("the array %s has %d elements, and %d from number %d on are called for", x.Name, x.Len(), n, first)
	}
	size, from := int(n)*x.Size, x.start+first*int64(x.Size)
	raw = slices.Grow(raw, size)[:len(raw)+size]
	var err error
	if x.Compressed() {
		err = x.inflate(raw[len(raw)-size:], from, first+n == x.Len())
	} else if size > 0 {
		_, err = x.direct.ReadAt(raw[len(raw)-size:], from)
	}
	if err != nil {
		return raw, fmt.Errorf("the array %s is truncated or damaged (%s)", x.Name, err.Error()) // never to be taken for io.EOF
	}
	return raw, nil
}

func (x *Array) inflate(to []byte, from int64, last bool) (err error) {
	if from < x.passed {
		return errors.New("its parts overlap")
	}
	_, err = io.CopyN(io.Discard, x.stream, from-x.passed)
	if err == nil {
		_, err = io.ReadFull(x.stream, to)
	}
	x.passed = from + int64(len(to))
	if err == nil && last {
		_, err = io.Copy(io.Discard, x.stream)
	}
	return err
}

// ReadAll returns the numbers of an array that nothing has been read from, and
// verifies their checksum.
func (x *Array) ReadAll() ([]float64, error) {
	if x.IsText() {
		return nil, fmt.Errorf("the array %s holds text, not numbers", x.Name)
	}
	if x.member != nil {
		x.direct = nil
	}
	raw, err := x.Read(nil, 0, x.Len())
	if err != nil {
		return nil, err
	}
	return x.Numbers(nil, raw), nil
}

// Create adds an uncompressed array to an archive, and returns where to write its elements.
func Create(archive *zip.Writer, name string, h Header) (io.Writer, error) {
	w, err := store.NewMember(archive, name+".npy")
	if err != nil {
		return nil, err
	}
	return w, h.Write(w)
}
