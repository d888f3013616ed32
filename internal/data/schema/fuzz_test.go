package schema

import (
	"encoding/json"
	"slices"
	"testing"

	"localsgd/internal/data/source/csv"
	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// FuzzSchema settles a schema on one text, and reads that text and another with it.
func FuzzSchema(f *testing.F) {
	f.Add("Title\n,a,b,y\n0,1.5,x,no\n1,NA,\"p\nq\",yes\n", "b;a\nx;1,5\n", "b", uint8(0))
	f.Add("sep=;\nday;n;y\n13/01/2024;1.234,5;1\n;true;0\n", "1/2/24,3", "", uint8(0))
	f.Add("1\t2\t3\n4\t5\t6\n", "# a|b\n1|2|\n", "-1", uint8(0))
	f.Add("a,b,c,y\n01,two words,$5,1\n02,中文 é,-,0\n,,-9,1\n", "a,b,c\n1,new words,$-\n", "", uint8(0xff))
	f.Add("a,b,c,y\n01,x,$5,1\n02,X,-,0\n01,,7,1\n", "a,b,c,y\n3,z,,1\n", "", uint8(0b1001100))
	f.Fuzz(func(t *testing.T, training, other, ignored string, flags uint8) {
		choice := Choice{Ignore: []string{ignored}}
		for bit, set := range []func(){
			func() { choice.Text = []string{"2"} }, func() { choice.Log = []string{"3"} },
			func() { choice.MarkMissing = true }, func() { choice.MinCount = 2 },
			func() { choice.HashBits = 2 }, func() { choice.Missing = []string{"-9,x"} },
			func() { choice.Cross, choice.Text = []string{"1:2"}, nil }, func() { choice.Categorical = []string{"1"} },
		} {
			if flags>>bit&1 != 0 {
				set()
			}
		}
		d, each := open(training, Request{Choice: choice})
		if d == nil {
			return
		}
		var p *Profile
		for p == nil || d.Incomplete(p) {
			var outlook *Outlook
			if p != nil {
				outlook = d.Outlook(p)
			}
			next, add := d.NewProfile(outlook)
			p, _ = next, each(func(r *raw.Record) error { return add(r, true) }) // decoding meets the same fault
		}
		if _, err := d.Settle(p, inTurn); err != nil {
			return
		}
		s := d.Stated()
		if _, err := json.Marshal(s); err != nil || s.Table.Validate(s.Features) != nil || len(s.FeatureNames()) != s.Features {
			t.Fatalf("%+v is not fit to be stored: %v", s.Table, err)
		}
		checkRows(t, d, each)
		if d, each := open(other, Request{Known: &s}); d != nil {
			checkRows(t, d, each)
		}
		if d, each := open(other, Request{Known: &s, Grows: true}); d != nil && !d.Settled() {
			p, add := d.NewProfile(nil)
			_ = each(func(r *raw.Record) error { return add(r, true) })
			if _, err := d.Settle(p, inTurn); err != nil || len(s.Origins(d.Grown(&s))) != d.Stated().Features {
				t.Fatalf("%+v cannot grow: %v", s.Table, err)
			}
			checkRows(t, d, each)
		}
	})
}

type pass func(visit func(*raw.Record) error) error

// open returns nil for a text that is refused.
func open(table string, request Request) (*Decoder, pass) {
	text := slices.Grow([]byte(table+"\n"), decimal.Slack)
	layout, err := csv.Sniff(text, request.Hints())
	if err != nil || layout.Width == 0 {
		return nil, nil
	}
	d, _, err := NewDecoder([]raw.Header{{Columns: &layout.Columns}}, request)
	if err != nil {
		return nil, nil
	}
	return d, func(visit func(*raw.Record) error) error {
		_, err := layout.Each(text, layout.Start, &raw.Record{}, visit)
		return err
	}
}

func checkRows(t *testing.T, d *Decoder, each pass) {
	s, row := d.Stated(), &Row{}
	_ = each(func(r *raw.Record) error {
		err := d.Decode(r, row)
		if n := len(row.Index); err == nil && (int(row.End) != s.Features || !slices.IsSorted(row.Index) || n > 0 &&
			row.Index[n-1] >= row.End) {
			t.Errorf("the row %+v does not fit %+v", row, s.Table)
		}
		if err == nil && !row.Blank && row.Unseen > 0 && d.encoder.purpose == profiledData {
			t.Error("a category was missed")
		}
		return err
	})
}
