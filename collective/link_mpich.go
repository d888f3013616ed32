//go:build mpich && !sitempi && !nompi

package collective

// #cgo pkg-config: mpich
import "C"
