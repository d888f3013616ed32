// Package decimal reads numbers from text, fast where they are plainly written,
// and always to the same bits as strconv.
package decimal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Slack is the number of bytes that the fast paths may load after a number.
const Slack = 48

// powersOfTen are those that a float64 holds exactly.
var powersOfTen = [...]float64{
	1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

var wholePowersOfTen = [16]uint64{1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// Digits reads the decimal digits among the 8 bytes at text[i], without a branch
// on their number, which varies too much to predict.
func Digits(text []byte, i int) (value uint64, count int) {
	word := binary.LittleEndian.Uint64(text[i:]) ^ 0x3030303030303030
	count = bits.TrailingZeros64((word+0x7676767676767676|word)&0x8080808080808080) >> 3
	word = word << (64 - 8*uint(count)) * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	return word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff * (10000<<32 + 1) >> 32, count
}

// Plain reads a number such as -12.345 at text[i], with the given decimal mark, and
// returns where it ends. The value is the one that strconv gives; where that is not
// certain, or the number has another form, ok is false. The caller must check that
// what follows can end a number.
func Plain(text []byte, i int, mark byte) (value float64, end int, ok bool) {
	var sign uint64
	if text[i] == '-' {
		sign = 1
	}
	i += int(sign)
	mantissa, whole := Digits(text, i)
	i += whole
	if whole == 8 {
		part, count := Digits(text, i)
		mantissa, i = mantissa*wholePowersOfTen[count&15]+part, i+count
	}
	places := 0
	if text[i] == mark {
		i++
		for more := true; more; {
			part, count := Digits(text, i)
			high, low := bits.Mul64(mantissa, wholePowersOfTen[count&15])
			if high != 0 || low >= 1<<62 {
				return 0, i, false
			}
			mantissa, places, i = low+part, places+count, i+count
			more = text[i]-'0' < 10
		}
	}
	if whole+places == 0 || places >= len(powersOfTen) {
		return 0, i, false
	}
	// One division of two exact numbers is correctly rounded.
	power, rounded := powersOfTen[places], float64(int64(mantissa))
	value = rounded / power
	if mantissa > 1<<53 {
		// Add what the two roundings lost, unless the sum is too near a tie to call.
		lost := (math.FMA(-value, power, rounded) + float64(int64(mantissa)-int64(rounded))) / power
		if value+lost*(1-1e-9) != value+lost*(1+1e-9) {
			return 0, i, false
		}
		value += lost
	}
	return math.Float64frombits(math.Float64bits(value) | sign<<63), i, true
}

// ErrNotNumber marks text that is no number at all, not even an infinite one.
var ErrNotNumber = errors.New("is not a number")

// Parse reads a finite decimal number of any form.
func Parse(text []byte) (float64, error) {
	// Typeset minus signs come with numbers that were pasted from a document.
	spelled := strings.ReplaceAll(string(text), "\u2212", "-")
	value, err := strconv.ParseFloat(spelled, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax) || strings.ContainsAny(spelled, "_xX"):
		return 0, fmt.Errorf("%s %w", Quote(text), ErrNotNumber)
	case err != nil || math.IsNaN(value) || math.IsInf(value, 0):
		return 0, fmt.Errorf("%s is not a finite number; remove the row or fill in the value", Quote(text))
	}
	return value, nil
}

// Quote shows a piece of the input in a message.
func Quote(text []byte) string {
	const shown = 40
	if len(text) > shown {
		text = slices.Concat(text[:shown], []byte("..."))
	}
	return strconv.Quote(string(text))
}
