//go:build !mpich && !sitempi && !nompi

package collective

// #cgo pkg-config: mpi-c
import "C"
