//go:build !siteblas

package blaslink

// #cgo pkg-config: openblas
import "C"
