// Package format writes numbers and users' text for people to read.
package format

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// Missing stands where a figure is not known.
const Missing = "-"

// Number writes a figure with some significant digits. Whole parts below a
// million are written in full.
func Number(value float64, digits int) string {
	size := math.Abs(value)
	switch {
	case !Finite(value):
		return Missing
	case size == 0:
		return "0"
	case size >= 1e6 || size < 1e-3:
		return Scientific(value, digits)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(size, 'e', digits-1, 64), 64)
	return strconv.FormatFloat(value, 'f', max(0, digits-1-int(math.Floor(math.Log10(rounded)+1e-12))), 64)
}

// Scientific writes a figure such as 2.5e-7.
func Scientific(value float64, digits int) string {
	if !Finite(value) {
		return Missing
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(value, 'e', digits-1, 64), "e")
	power, _ := strconv.Atoi(exponent)
	return mantissa + "e" + strconv.Itoa(power)
}

// Count writes a whole number with its thousands set apart.
func Count[T int | int64 | float64](n T) string {
	if !Finite(float64(n)) {
		return Missing
	}
	digits := strconv.FormatFloat(math.Round(float64(n)), 'f', 0, 64)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Duration writes seconds to three digits, in the unit that suits them.
func Duration(seconds float64) string {
	if !Finite(seconds) {
		return Missing
	}
	for _, unit := range []string{"s", "ms", "µs"} {
		if seconds == 0 || math.Abs(seconds) >= 0.9995 {
			return Number(seconds, 3) + " " + unit
		}
		seconds *= 1000
	}
	return Number(seconds, 3) + " ns"
}

// Percent writes a share with some decimals.
func Percent(share float64, decimals int) string {
	if !Finite(share) {
		return Missing
	}
	return fmt.Sprintf("%.*f%%", decimals, 100*share)
}

// Finite is false for NaN and the infinities.
func Finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// Printable spells out control characters, which a terminal would obey and XML forbids.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Counted writes "1 run" or "2 runs".
func Counted[T int | int64 | float64](n T, noun string) string {
	if Count(n) == "1" {
		return "1 " + noun
	}
	return Count(n) + " " + noun + "s"
}

// Bound writes an upper bound on a share as a percentage of two digits, rounded up so
// that it stays a bound.
func Bound(share float64) string {
	if share == 0 {
		return "0%"
	}
	unit := math.Pow(10, math.Floor(math.Log10(100*share))-1)
	percent, _ := strconv.ParseFloat(strconv.FormatFloat(math.Ceil(100*share/unit-1e-9)*unit, 'e', 1, 64), 64)
	return strconv.FormatFloat(percent, 'f', -1, 64) + "%"
}

// Short writes a value without needless zeros.
func Short(value float64) string {
	mantissa, exponent, hasExponent := strings.Cut(Number(value, 12), "e")
	if strings.Contains(mantissa, ".") {
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	if hasExponent {
		return mantissa + "e" + exponent
	}
	return mantissa
}
