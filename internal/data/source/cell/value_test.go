package cell

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestNumberSpellings(t *testing.T) {
	for _, c := range []struct {
		text string
		mark byte
		want float64
	}{
		{"1,234.5", '.', 1234.5}, {"1.234,5", ',', 1234.5}, {"1 234,5", ',', 1234.5}, {"1'234.5", '.', 1234.5}, {"1\u202f234", 0, 1234},
		{"1,234", '.', 1234}, {"1,234", ',', 1.234}, {"1.234", ',', 1234}, {"1,234,567", 0, 1234567}, {"12,34,567", '.', 1234567},
		{"0,123", 0, 0.123}, {"1,5", 0, 1.5}, {"1.5", 0, 1.5}, {"1,5E-3", ',', 0.0015}, {"+2", ',', 2},
		{"(12.5)", '.', -12.5}, {"12.5-", '.', -12.5}, {"\u22123", ',', -3}, {"-$1,200", '.', -1200}, {"$-5", '.', -5},
		{"9,50 €", ',', 9.5}, {"12.5%", '.', 0.125},
	} {
		if got, err := Number([]byte(c.text), c.mark); got != c.want || err != nil {
			t.Errorf("%q with the mark %q: got %v, %v", c.text, c.mark, got, err)
		}
	}
}

func TestWhatIsNoNumber(t *testing.T) {
	for _, c := range []struct {
		text  string
		mark  byte
		cause string
	}{
		{"1,234", 0, "thousands separator"}, {"1.234", 0, "thousands separator"}, {"1,5", '.', "decimal mark"},
		{"1.5", ',', "decimal mark"},
		{"1,23,4", '.', "not a number"}, {"1.2.3", '.', "not a number"}, {"--1", '.', "not a number"}, {"12 kg", '.', "not a number"},
		{"2024-03", '.', "not a number"}, {"1,234.567.890", ',', "not a number"}, {"1,234 567", '.', "not a number"},
		{"inf", '.', "not a finite"},
	} {
		if got, err := Number([]byte(c.text), c.mark); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q with the mark %q: got %v, %v", c.text, c.mark, got, err)
		}
	}
}

func TestDateSpellings(t *testing.T) {
	day := time.Date(2024, 3, 21, 0, 0, 0, 0, time.UTC)
	for want, spellings := range map[time.Time][]string{
		day: {
			"2024-03-21", "2024/3/21", "2024.03.21", "21/03/2024", "3/21/2024", "21.03.2024", "21.3.2024", "21.03.24", "21-03-24",
			"21-Mar-24", "21 March 2024",
			"March 21, 2024", "Mar. 21st, 2024", "Thursday, March 21, 2024", "2024-Mar-21", "2024-03-21T00:00:00Z", "3/21/24 12:00 AM",
		},
		day.Add(14*time.Hour + 30*time.Minute): {
			"2024-03-21 14:30", "2024-03-21T14:30:00", "2024-03-21t14:30:00.000z", "2024-03-21T20:00:00+05:30", "2024-03-21 09:30:00 -0500",
			"2024-03-21 15:30:00+01",
			"3/21/2024 2:30:00 pm", "Thu, 21 Mar 2024 14:30:00 GMT", "2024-03-21 14:30:00 UTC", "21.03.2024, 14:30",
		},
		day.AddDate(0, 0, -20):                       {"2024-03", "March 2024"},
		time.Unix(6*3600+90, 5e8):                    {"06:01:30.5", "6:01:30,5 AM"},
		time.Date(1969, 7, 20, 0, 0, 0, 0, time.UTC): {"20/07/69", "1969-07-20"},
	} {
		for _, text := range spellings {
			if got, err := Days([]byte(text), ""); err != nil || math.Abs(got*secondsADay-float64(want.UnixMilli())/1000) > 1e-4 {
				t.Errorf("%q: got %v days, %v; want %v", text, got, err, want)
			}
		}
	}
}

func TestWhatIsNoDate(t *testing.T) {
	for _, text := range []string{"", "May", "1.2.10", "2024-02-30", "31/31/2024", "25:00", "12-34", "a:b", "555-123-4567", "10.0.0.1",
		"1/2", "N1A1", "2024"} {
		if ReadMoment([]byte(text)).OK() {
			t.Errorf("%q is taken for a date", text)
		}
	}
}

func TestAmbiguousDatesNeedAnOrder(t *testing.T) {
	text := []byte("01/02/1970")
	if _, err := Days(text, ""); err == nil || !strings.Contains(err.Error(), "day or the month first") {
		t.Errorf("without an order: %v", err)
	}
	for order, want := range map[DateOrder]float64{DayFirst: 31, MonthFirst: 1} {
		if got, err := Days(text, order); got != want || err != nil {
			t.Errorf("%s: got %v, %v", order, got, err)
		}
	}
}

func FuzzCell(f *testing.F) {
	for _, seed := range []string{"(1.234,5 €)", "Thu, 21 Mar 2024 14:30:00 GMT", "2024-03", "1:2", "-%"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, mark := range []byte{0, '.', ','} {
			if value, err := Number(text, mark); err == nil && (math.IsNaN(value) || math.IsInf(value, 0)) {
				t.Errorf("the number is %v", value)
			}
		}
		if days, err := Days(text, DayFirst); err == nil && math.Abs(days) > 1e7 {
			t.Errorf("the date is %v days from 1970", days)
		}
	})
}
