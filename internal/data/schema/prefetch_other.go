//go:build !amd64

package schema

func prefetch(*keySlot) {}
