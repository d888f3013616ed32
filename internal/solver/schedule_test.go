package solver

import (
	"slices"
	"testing"
)

func TestScheduleLists(t *testing.T) {
	list, err := ParseList("1, 4x2,4,10")
	if err != nil {
		t.Fatal(err)
	}
	var lengths []int64
	for round := range int64(6) {
		lengths = append(lengths, list.Next(Progress{Rounds: round}))
	}
	if !slices.Equal(lengths, []int64{1, 4, 4, 4, 10, 10}) || list.String() != "1,4x3,10" || list.StepsIn(6) != 33 || list.StepsIn(2) != 5 {
		t.Errorf("%v gives rounds of %v, and %d steps in six", list, lengths, list.StepsIn(6))
	}
	for _, bad := range []string{"", "0", "-1", "4,", "4x0", "x4", "1.5", "99999999999999999999"} {
		if _, err := ParseList(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
