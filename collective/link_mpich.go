//go:build mpich && !sitempi

package collective

// #cgo pkg-config: mpich
import "C"
