//go:build !mpich && !sitempi

package collective

// #cgo pkg-config: mpi-c
import "C"
