//go:build !siteblas

package blas

// #cgo pkg-config: openblas
import "C"
