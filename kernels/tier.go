package kernels

import (
	"localsgd/kernels/blaslink"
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

// BLASLibrary describes the linked BLAS.
func BLASLibrary() string { return blaslink.Library() }

func (t Tier) routines(p Precision) simd.Routines {
	set := simd.ForTier(string(t))
	if set == nil {
		panic("kernels: tier " + string(t) + " is not available on this processor")
	}
	if p == Float32 {
		return set.F32
	}
	return set.F64
}
