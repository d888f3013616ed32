package npz

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"testing"
)

// withLead puts the magic string, a version and a length before a header's text.
func withLead(version byte, text string) []byte {
	lead := binary.LittleEndian.AppendUint32([]byte(Magic+string([]byte{version, 0})), uint32(len(text)))
	if version == 1 {
		lead = lead[:len(lead)-2]
	}
	return append(lead, text...)
}

// The specification lets a writer choose the version, the order of the keys and the padding.
func TestHeadersThatTheSpecificationAllows(t *testing.T) {
	want := Header{Type{'i', 2, true}, []int64{3, 4}, true}
	for _, data := range [][]byte{
		withLead(1, "{'descr': '>i2', 'fortran_order': True, 'shape': (3, 4), }      \n"),
		withLead(2, "{'shape':(3L,4L),'fortran_order':True,'descr':'>i2'}\n"),
		withLead(3, `{"fortran_order" : True, "descr" : ">i2", "shape" : ( 3, 4, )}`+strings.Repeat(" ", 5000)+"\n"),
	} {
		if got, start, err := readHeader(bytes.NewReader(data)); !reflect.DeepEqual(got, want) || start != int64(len(data)) || err != nil {
			t.Errorf("%.80q: got %+v from byte %d, %v", data, got, start, err)
		}
	}
}

func TestHeadersThatAreRefused(t *testing.T) {
	typed := func(descr string) []byte {
		return withLead(1, "{'descr': "+descr+", 'fortran_order': False, 'shape': (1,)}\n")
	}
	for cause, data := range map[string][]byte{
		"not a NumPy array": []byte("1 1:1\n-1 2:1\n"),
		"version 4":         withLead(4, "{}"),
		"cut short":         withLead(2, "{'descr'")[:15],
		"too long":          withLead(2, "{'descr': '<f8', 'fortran_order': False, 'shape': (1,)}"+strings.Repeat(" ", 1<<16)),
		"holds records":     typed("[('a', '<f8')]"),
		"pickled":           typed("'|O'"),
		`"<c16" is not`:     typed("'<c16'"),
		`"<M8[ns]" is not`:  typed("'<M8[ns]'"),
		`"<U0" is not`:      typed("'<U0'"),
		`"<U99999999" is`:   typed("'<U99999999'"),
		"out of range":      withLead(1, "{'descr': '<f8', 'fortran_order': False, 'shape': (99999999999999999999,)}"),
	} {
		if _, _, err := readHeader(bytes.NewReader(data)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got: %v", cause, err)
		}
	}
}

func TestASequenceIsReadWholeOrNotAtAll(t *testing.T) {
	first := SequenceMagic + "y\n" + string(withLead(1, "{'descr': '|u1', 'fortran_order': False, 'shape': (2,)}\n")) + "\n\x07"
	whole := first + "X\n" + string(withLead(1, "{'descr': '<i2', 'fortran_order': False, 'shape': (1, 1)}\n")) + "\x01\x01"
	for size := len(SequenceMagic) + 1; size < len(whole); size++ {
		if _, err := OpenBytes([]byte(whole[:size])); err == nil && size != len(first) {
			t.Errorf("the first %d bytes pass for whole", size)
		}
	}
	archive, err := OpenBytes([]byte(whole))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string][]float64{"y": {10, 7}, "X": {257}} {
		array, _ := archive.Array(name)
		if got, err := array.ReadAll(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %v, %v", name, got, err)
		}
	}
}

func TestHalfPrecision(t *testing.T) {
	for bits, want := range map[uint16]float64{0x3c00: 1, 0xc100: -2.5, 0x7bff: 65504, 0x0001: 0x1p-24, 0x0400: 0x1p-14,
		0xfc00: math.Inf(-1)} {
		if got := FromHalf(bits); got != want {
			t.Errorf("%#x: got %v, want %v", bits, got, want)
		}
	}
}

// FuzzHeader also shows that what is written is aligned, and is read back.
func FuzzHeader(f *testing.F) {
	for _, seed := range []string{"'<f8', 'shape': ()", "'|S3', 'shape': (2,)", "'>U5', 'shape': (0, 7)"} {
		f.Add(withLead(1, "{'fortran_order': False, 'descr': "+seed+"}"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, _, err := readHeader(bytes.NewReader(data))
		if err != nil || len(h.Shape) > 32 {
			return
		}
		var written bytes.Buffer
		if err := h.Write(&written); err != nil {
			t.Fatal(err)
		}
		again, start, err := readHeader(&written)
		if err != nil || start%64 != 0 || again.String() != h.String() || !reflect.DeepEqual(again.Shape, h.Shape) ||
			again.Fortran != h.Fortran || h.Len() < 0 {
			t.Errorf("%+v is read back as %+v from byte %d, %v", h, again, start, err)
		}
	})
}
