//go:build !linux

package spill

// A directory cannot be opened for writing, so a file with a name is made.
const neverNamed = 0

const populate = 0 // MADV_NORMAL
