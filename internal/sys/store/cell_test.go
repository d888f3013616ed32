package store

import "testing"

func TestCellsAreNeverFormulas(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+a": "'+a", "-2+3": "'-2+3", "@SUM(A1)": "'@SUM(A1)", "\t=1": "'\t=1", "-Inf": "'-Inf",
		"\n=1": "'\n=1", "\rx": "'\rx", "-1": "-1", "-1.5e-07": "-1.5e-07", "a=b": "a=b", "": "",
	} {
		if got := Cell(text); got != want {
			t.Errorf("%q gives %q, not %q", text, got, want)
		}
	}
}
