//go:build !amd64

package simd

func detectAVX2() *Set   { return nil }
func detectAVX512() *Set { return nil }

func prefetch(*byte, int) {}
