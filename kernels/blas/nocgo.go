//go:build !cgo

package blas

import "gonum.org/v1/gonum/blas/gonum"

var linked gonum.Implementation

func hold()    {}
func release() {}

// Library describes the linked library.
func Library() string { return "gonum (pure Go)" }
