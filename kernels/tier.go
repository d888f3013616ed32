// Package kernels and those below it do the arithmetic on rows: rows stores them, matrix multiplies with them, step takes
// stochastic steps on them, and simd and blas hold the innermost loops. This package names the implementations.
package kernels

import (
	"cmp"

	"localsgd/kernels/simd"
)

// Tier names an implementation of the single-row step. All give the same
// result, to rounding.
type Tier string

// The tiers.
const (
	// BLAS makes separate BLAS-1 calls on dense rows. Sparse rows take the portable step.
	BLAS     Tier = "blas"
	Portable Tier = "portable"
	AVX2     Tier = "avx2"
	AVX512   Tier = "avx512"
)

// Tiers lists the tiers that this processor can run, the fastest last.
func Tiers() []Tier {
	tiers := []Tier{BLAS, Portable}
	if simd.AVX2 != nil {
		tiers = append(tiers, AVX2)
	}
	if simd.AVX512 != nil {
		tiers = append(tiers, AVX512)
	}
	return tiers
}

// Fastest is the best tier on this processor.
func Fastest() Tier {
	tiers := Tiers()
	return tiers[len(tiers)-1]
}

// Set returns the tier's routines. The empty tier stands for [Fastest].
func (t Tier) Set() *simd.Set {
	set := map[Tier]*simd.Set{BLAS: simd.Portable, Portable: simd.Portable, AVX2: simd.AVX2, AVX512: simd.AVX512}[cmp.Or(t, Fastest())]
	if set == nil {
		panic("kernels: tier " + string(t) + " is not available on this processor")
	}
	return set
}
