//go:build !amd64

package csv

func appendEnds(ends []int32, _ []byte, from int, _ byte) ([]int32, int) { return ends, from }
