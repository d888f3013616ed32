package decimal

// Entries appends entries like " 12:0.5", from text[i] on, for as long as they
// have that plain form, and returns where they stop. The line must end in "\n",
// with [Slack] bytes after it.
func Entries(text []byte, i int, index []uint32, values []float64) (int, []uint32, []float64) {
	for more := true; more; {
		i, index, values = shortEntries(text, i, index, values)
		var feature uint32
		var value float64
		feature, value, i, more = entry(text, i)
		if more {
			index, values = append(index, feature), append(values, value)
		}
	}
	return i, index, values
}

// entry reads one entry. It defines what shortEntries does to the short ones.
func entry(text []byte, i int) (feature uint32, value float64, end int, ok bool) {
	if text[i] != ' ' && text[i] != '\t' {
		return 0, 0, i, false
	}
	number, count := Digits(text, i+1)
	if count == 0 || text[i+1+count] != ':' {
		return 0, 0, i, false
	}
	value, end, ok = Plain(text, i+2+count, '.')
	if !ok || !isBlank[text[end]] {
		return 0, 0, i, false
	}
	return uint32(number), value, end, true
}

var isBlank = [256]bool{' ': true, '\t': true, '\r': true, '\n': true}
