//go:build !cgo

package blaslink

import "gonum.org/v1/gonum/blas/gonum"

// BLAS is gonum's own implementation, for builds without cgo.
var BLAS gonum.Implementation

// Library describes the linked library.
func Library() string { return "gonum (pure Go)" }
