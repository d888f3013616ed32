package source

import "testing"

// A time of day looks like index:value.
func TestTablesAreToldFromLIBSVM(t *testing.T) {
	for line, want := range map[string]fileKind{
		"1,2024-01-01 12:30": tableKind, "5;21.03.2024 12:30": tableKind, "21.03.2024 12:30;5": tableKind, "21.03.2024 12:30,5": tableKind,
		"2024-01-01 12:30,5": tableKind, "1\t12:30\t5": tableKind, "12:30,5": tableKind, "1\t2024-01-01 12:30": tableKind,
		"1\t12:30": libsvmKind, "1 1:0,5 2:0,25": libsvmKind, "1,2 3:1": libsvmKind, "1e3 qid:1 1:1 # a, b": libsvmKind, "3:1": libsvmKind,
		"1": undecided,
	} {
		if got := kindOfText([]byte(line)); got != want {
			t.Errorf("%q is of the kind %d, not %d", line, got, want)
		}
	}
}
