// Package startup undoes what the linked libraries would do to the process, before
// Go's runtime starts. Only a main package may import it: it uses .preinit_array, which a
// shared library cannot have.
package startup
