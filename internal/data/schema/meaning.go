package schema

import (
	"regexp"
	"slices"
	"strings"

	"localsgd/internal/data/source/cell"
)

// meaning is what a column's name suggests that it holds. Its cells must bear that out.
type meaning int

const (
	noMeaning meaning = iota
	// A code, such as ad_id or zip, is a category, or an identifier if it hardly repeats.
	aCode
	// A serial, such as account_no, is an identifier if it hardly repeats, and otherwise a quantity.
	aSerial
	aTime
	aQuantity
	anOutcome
)

var (
	afterCapitals = regexp.MustCompile(`(\p{Lu})(\p{Lu}\p{Ll})`)
	nameParts     = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+`)
)

// wordsOf cuts ad_id, adID and "Ad Id 2" alike.
func wordsOf(name string) []string {
	words := nameParts.FindAllString(afterCapitals.ReplaceAllString(name, "$1 $2"), -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

func wordSet(words string) func(string) bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return func(word string) bool { return set[word] }
}

var (
	isCodeWord = wordSet("id uid uuid guid key code zip zipcode postcode sku isbn ean upc fips naics type category kind")
	// An owner and "id" may be written as one word, which "paid" and "acid" are not.
	isOwner = wordSet("user item customer client member account product order store shop ad app campaign session device site page movie " +
		"book song patient subject person passenger employee student player team row record case sample transaction category")
	isSerialWord = wordSet("no nr num number serial row rownum record obs idx")
	isTimeWord   = wordSet("t ts time timestamp datetime date epoch unix unixtime utc at when start end created updated")
	isCountWord  = wordSet("n num number count counts cnt total sum of per")
	isAmountWord = wordSet("x year yr quarter month week day hour minute second period step years months weeks days hours minutes seconds " +
		"age amount price cost size length quantity qty score rating ratings stars quality dose depth distance temperature")
	isOutcomeWord = wordSet("label target class y outcome response survived churn churned exited attrition click clicked converted " +
		"fraud spam defaulted diagnosis")
)

func meaningOf(name string) meaning {
	words := wordsOf(name)
	if len(words) == 0 {
		return noMeaning
	}
	last := words[len(words)-1]
	owner, hasID := strings.CutSuffix(last, "id")
	switch counts := slices.ContainsFunc(words[:len(words)-1], isCountWord); {
	case counts:
		return aQuantity
	case isCodeWord(last) || words[0] == "id" || hasID && isOwner(owner):
		return aCode
	case isSerialWord(last) || len(words) == 1 && last == "index":
		return aSerial
	case slices.ContainsFunc(words, isTimeWord):
		return aTime
	case isOutcomeWord(last) && !strings.ContainsAny(name, "0123456789") && (len(words) == 1 || len(words) == 2 && words[0] == "is"):
		return anOutcome
	case isCountWord(last) || slices.ContainsFunc(words, isAmountWord):
		return aQuantity
	}
	return noMeaning
}

// NamesQuantity reports whether a column's name says that it counts or measures something.
func (c *Column) NamesQuantity() bool {
	m := meaningOf(c.Name)
	return m == aQuantity || m == aTime
}

// NamesClasses reports whether a column's name is one that classes go by.
func (c *Column) NamesClasses() bool {
	return meaningOf(c.Name) == aCode || cell.IsOneOf([]byte(c.Name), "class", "label")
}

// readNames finds the meanings of a new table's columns, for those whose kind is left to their cells.
func (d *Decoder) readNames() {
	table := d.stated.Table
	d.meanings = make([]meaning, table.size())
	for i := range table.Columns {
		if table.Named && d.guesses(i) && !d.choice.Rules.PlainColumns {
			d.meanings[i] = meaningOf(table.Columns[i].Name)
		}
	}
	for file, k := range d.times {
		if i := slices.Index(d.bindings[file].Cells, k); i >= 0 && d.guesses(i) {
			d.meanings[i], d.timeColumn = aTime, &table.Columns[i]
		}
	}
	variable := len(strings.Join(wordsOf(table.Columns[0].Name), "")) < 2 // such as a or x1
	d.mayNumberRows = d.guesses(0) && !d.choice.Rules.PlainColumns && d.meanings[0] == noMeaning && !variable && table.FeatureColumns() > 1
}

// fewRows may be a made-up example, and show little of a column by its values.
const fewRows = 20

// isCoded reports whether column i holds whole numbers under the name of a code.
func (d *Decoder) isCoded(i int, t *ColumnProfile) bool {
	return d.meanings[i] == aCode && t.whole() && !t.isFlag()
}

// mayBeSerial reports whether column i is an identifier if its numbers hardly repeat: by its name,
// or as a first column that numbers the rows, of which some may have been taken out.
func (d *Decoder) mayBeSerial(i int, t *ColumnProfile) bool {
	rows, span := float64(t.Numbers), t.Highest-t.Lowest+1
	if !t.whole() || t.Words > 0 || rows <= fewRows || span < 0.9*rows {
		return false
	}
	return d.meanings[i] == aSerial || i == 0 && d.mayNumberRows && t.Lowest >= 0 && t.Lowest <= rows/10 && span <= 3*rows
}

func (t *ColumnProfile) whole() bool { return t.Numbers > 0 && !t.Fractions && t.Dates+t.Money == 0 }

// isFlag reports a column of 0 and 1, or of -1 and 1.
func (t *ColumnProfile) isFlag() bool {
	return t.whole() && t.Words == 0 && t.Highest == 1 && (t.Lowest == 0 || t.Lowest == -1)
}
