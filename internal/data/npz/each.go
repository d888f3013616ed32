package npz

import "fmt"

// Each is [Array.ReadAll] for an array too large to hold. It shows at most stretch numbers at a time.
func (x *Array) Each(stretch int, visit func(first int, values []float64)) (err error) {
	if x.IsText() {
		return fmt.Errorf("the array %s holds text, not numbers", x.Name)
	}
	x.direct = nil
	var raw []byte
	var values []float64
	for first := int64(0); first < x.Len(); first += int64(stretch) {
		if raw, err = x.Read(raw[:0], first, min(int64(stretch), x.Len()-first)); err != nil {
			return err
		}
		values = x.Numbers(values[:0], raw)
		visit(int(first), values)
	}
	return nil
}
