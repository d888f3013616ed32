package loss

import "math"

const expTableBits = 8

// expTable[k] holds the bits of 2^(k/256).
var expTable = func() (table [1 << expTableBits]uint64) {
	for k := range table {
		table[k] = math.Float64bits(math.Exp2(float64(k) / (1 << expTableBits)))
	}
	return table
}()

// exp is [math.Exp] with a relative error below 3e-16*(2+|x|) and half the
// latency. On narrow rows each step waits for the exponential of the one before.
func exp(x float64) float64 {
	if !(x > -700 && x < 700) {
		return math.Exp(x)
	}
	const (
		unit = math.Ln2 / (1 << expTableBits)
		// Adding this leaves the nearest integer in a float64's low bits.
		rounder = 3 << 51
	)
	units := float64(x * (1 / unit))
	rounded := units + rounder
	k := math.Float64bits(rounded)
	power := math.Float64frombits(expTable[k%(1<<expTableBits)] + k>>expTableBits<<52)
	f := units - (rounded - rounder)
	f2 := f * f
	const c2, c3, c4 = unit * unit / 2, unit * unit * unit / 6, unit * unit * unit * unit / 24
	return power * ((1 + unit*f) + f2*((c2+c3*f)+c4*f2))
}
