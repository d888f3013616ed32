package pages

import (
	"runtime"
	"testing"
	"time"
	"unsafe"
)

func TestALentArrayIsDroppedOnceAndOnlyAsGarbage(t *testing.T) {
	for _, n := range []int{smallestLoan + 9, HugeSize + 1} {
		type span struct{ start, bytes uintptr }
		dropped := make(chan span, 2)
		drop := func(region []byte) { dropped <- span{uintptr(unsafe.Pointer(&region[0])), uintptr(len(region))} }
		array := Make[byte](n)
		start := uintptr(unsafe.Pointer(&array[0]))
		if !Lend(array, drop) || !Lend(array[8:], drop) {
			t.Fatalf("%d bytes were not lent", n)
		}
		last := &array[n-1]
		for range 3 {
			runtime.GC()
			time.Sleep(time.Millisecond)
		}
		if len(dropped) > 0 {
			t.Fatal("an array was dropped while in use")
		}
		runtime.KeepAlive(last)
		for deadline := time.Now().Add(time.Minute); len(dropped) == 0; runtime.GC() {
			if time.Now().After(deadline) {
				t.Fatal("the array was never dropped")
			}
		}
		page := uintptr(pageSize)
		if got := <-dropped; got.start != start || start%page != 0 || got.bytes != (uintptr(n)+page-1)/page*page {
			t.Errorf("%d bytes at %#x were dropped as %#x", n, start, got)
		}
	}
}

func TestOtherMemoryIsNotLentEvenWhereAnArrayWas(t *testing.T) {
	const n = 4 * smallestLoan
	never := func([]byte) { t.Error("dropped") }
	mapping := Map(HugeSize)
	defer mapping.Release()
	if Lend(mapping.Data, never) || Lend(Make[byte](100), never) || Lend(nil, never) {
		t.Error("a mapping or a small array was lent")
	}
	were, reused := map[uintptr]bool{}, 0
	for range 50 {
		runtime.GC()
		were[uintptr(unsafe.Pointer(&Make[byte](n)[0]))] = true
		runtime.GC()
		other := make([]byte, n+pageSize) // the size of what Make allocated
		if Lend(other[:n], never) {
			t.Fatal("an ordinary slice was lent")
		}
		if were[uintptr(unsafe.Pointer(&other[0]))] {
			reused++
		}
	}
	if reused == 0 {
		t.Error("no address was reused, so nothing was tested")
	}
}
