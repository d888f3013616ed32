//go:build !amd64

package simd

func detect() (avx2, avx512 *Set) { return nil, nil }

func prefetch(*byte, int) {}
