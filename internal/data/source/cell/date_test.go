package cell

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestTheQuickReadingOfISODatesIsTheGeneralOne(t *testing.T) {
	draws, read := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		text := fmt.Appendf(nil, "%04d-%02d-%02d%c%02d:%02d:%02dZ", draws.IntN(2200), draws.IntN(14), draws.IntN(33), " T"[draws.IntN(2)],
			draws.IntN(25), draws.IntN(61), draws.IntN(61))[:[]int{10, 19, 20}[draws.IntN(3)]]
		days, ok := readISO(text)
		if want, wantOK := readAnyMoment(text).In(""); ok != wantOK || ok && days != want {
			t.Fatalf("%s: got %v, %v; want %v, %v", text, days, ok, want, wantOK)
		}
		if ok {
			read++
		}
	}
	if read < 10_000 {
		t.Errorf("only %d were dates", read)
	}
}
