package schema

// prefetch starts to load a slot into the cache. An ordinary load would hold up all that follows it.
//
//go:noescape
func prefetch(slot *keySlot)
