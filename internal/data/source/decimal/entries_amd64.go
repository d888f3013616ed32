package decimal

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// alignments[whole][places] is the byte shuffle that moves a number's digits to
// the end of 16 bytes, leaves out the point, and puts zeros before them.
var alignments = func() (table [16][16][16]byte) { //nolint:unused // the assembly reads it
	const zero = 0x80
	for whole := range table {
		for places := range table[whole] {
			for to := range table[whole][places] {
				from := to - (16 - whole - places)
				switch {
				case from < 0:
					from = zero
				case from >= whole:
					from++
				}
				table[whole][places][to] = byte(from)
			}
		}
	}
	return table
}()

// shortEntries reads the entries whose values have at most 15 digits, into the
// slices' spare capacity. Finding where the next one starts takes one vector
// comparison, so several are converted at once.
func shortEntries(text []byte, i int, index []uint32, values []float64) (int, []uint32, []float64) {
	n := len(index)
	room := min(cap(index), cap(values)) - n
	if !hasAVX2 || room == 0 {
		return i, index, values
	}
	entries, bytes := shortEntriesAVX2(&text[i], &index[:n+1][n], &values[:n+1][n], room)
	return i + bytes, index[:n+entries], values[:n+entries]
}

//go:noescape
func shortEntriesAVX2(text *byte, index *uint32, values *float64, room int) (entries, bytes int)
