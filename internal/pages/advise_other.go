//go:build !linux

package pages

func adviseHuge([]byte)   {}
func adviseUnused([]byte) {}
