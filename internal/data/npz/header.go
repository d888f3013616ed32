// Package npz reads and writes NumPy's .npz archives, a slice of an array at a time.
//
// It does not trust the sizes in a header: an array's size must agree with the
// bytes that the archive holds.
package npz

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Magic starts every array, and so every .npy file.
const Magic = "\x93NUMPY"

// Header describes an array.
type Header struct {
	Type
	Shape []int64
	// Fortran says that the first index varies fastest.
	Fortran bool
}

// The header is a Python dictionary, whose keys may come in any order.
var (
	descrKey   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([^'"]*)['"]`)
	fortranKey = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeKey   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\s,L]*)\)`)
)

// readHeader leaves r at the first element, and returns how far in that is.
func readHeader(r io.Reader) (h Header, start int64, err error) {
	lead := make([]byte, len(Magic)+2, len(Magic)+6)
	if _, err := io.ReadFull(r, lead); err != nil || string(lead[:len(Magic)]) != Magic {
		return h, 0, errors.New("it is not a NumPy array")
	}
	var length [4]byte
	width := map[byte]int{1: 2, 2: 4, 3: 4}[lead[len(Magic)]]
	if width == 0 {
		return h, 0, fmt.Errorf("it has version %d of the .npy format, and only 1 to 3 are known", lead[len(Magic)])
	}
	_, err = io.ReadFull(r, length[:width])
	const longest = 1 << 16 // only records, which are refused anyway, need more
	size := binary.LittleEndian.Uint32(length[:])
	if size > longest {
		return h, 0, errors.New("its header is too long; save a plain array of numbers")
	}
	text := make([]byte, size)
	if err == nil {
		_, err = io.ReadFull(r, text)
	}
	if err != nil {
		return h, 0, fmt.Errorf("its header is cut short (%w)", err)
	}
	h, err = parseHeader(string(text))
	return h, int64(len(lead) + width + len(text)), err
}

func parseHeader(text string) (h Header, err error) {
	descr, fortran, shape := descrKey.FindStringSubmatch(text), fortranKey.FindStringSubmatch(text), shapeKey.FindStringSubmatch(text)
	if descr == nil || fortran == nil || shape == nil {
		return h, errors.New("its header is damaged, or it holds records; save a plain array of numbers")
	}
	// Python 2 wrote 3L for 3.
	for _, word := range strings.FieldsFunc(shape[1], func(r rune) bool { return r < '0' || r > '9' }) {
		n, err := strconv.ParseInt(word, 10, 64)
		if err != nil {
			return h, fmt.Errorf("its shape (%s) is out of range", shape[1])
		}
		h.Shape = append(h.Shape, n)
	}
	h.Fortran = fortran[1] == "True"
	h.Type, err = parseType(descr[1])
	return h, err
}

// Len is the number of elements, or the largest int64 if there are more.
func (h Header) Len() int64 {
	n := int64(1)
	for _, size := range h.Shape {
		if size > 0 && n > math.MaxInt64/size {
			return math.MaxInt64
		}
		n *= size
	}
	return n
}

// Write writes the header, in version 1.0 of the format. The elements must follow.
func (h Header) Write(w io.Writer) error {
	var shape []string
	for _, n := range h.Shape {
		shape = append(shape, strconv.FormatInt(n, 10))
	}
	if len(shape) == 1 {
		shape[0] += ","
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }",
		h.Type, map[bool]string{true: "True", false: "False"}[h.Fortran], strings.Join(shape, ", "))
	const lead, alignment = len(Magic) + 4, 64
	text += strings.Repeat(" ", -(lead+len(text)+1)&(alignment-1)) + "\n"
	_, err := w.Write(append(binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(len(text))), text...))
	return err
}
