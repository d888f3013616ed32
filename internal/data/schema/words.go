package schema

import (
	"cmp"
	"math/bits"
	"strconv"

	"localsgd/internal/data/source/raw"
)

// A bucket of free text is named by its commonest word or pair. Counting each of those would take memory without
// bound, so the profile counts them in a sketch, and a second pass keeps, for each bucket that became a feature, the
// one with the highest count there. Neither depends on the order of the rows, or on how they are shared out.

// wordSketch is a count-min sketch (Cormode and Muthukrishnan, 2005) of two rows. A count is too high only if the word
// shares both of its counters with others, which among 100,000 different words happens to about one in a hundred.
type wordSketch []uint32

const sketchBits = 20

// counters uses the high bits of a hash, since the words that are compared share the low ones.
func (s wordSketch) counters(hash uint64) (a, b *uint32) {
	return &s[hash>>(64-sketchBits)], &s[1<<sketchBits|hash>>(64-2*sketchBits)&(1<<sketchBits-1)]
}

// raise stops at the limit, so that the order of the additions does not matter.
func raise(counter *uint32, n uint32) {
	sum, carry := bits.Add32(*counter, n, 0)
	*counter = sum | -carry
}

func (s *wordSketch) add(hashes []uint64, n int64) {
	if *s == nil {
		*s = make(wordSketch, 2<<sketchBits)
	}
	for _, hash := range hashes {
		a, b := s.counters(hash)
		raise(a, uint32(n))
		raise(b, uint32(n))
	}
}

func (s *wordSketch) merge(other wordSketch) {
	if *s == nil {
		*s = other
		return
	}
	for i, n := range other {
		raise(&(*s)[i], n)
	}
}

func (s wordSketch) count(hash uint64) uint32 {
	a, b := s.counters(hash)
	return min(*a, *b)
}

// longestName is the most bytes that may name a bucket. What is longer is seldom a word.
const longestName = 64

// WordNames has the best name so far for each bucket of each column of free text. Parts of an input
// may be named apart, and merged in any order.
type WordNames struct {
	Columns []bucketNames
}

type bucketNames struct {
	// Column is a place among the table's.
	Column int
	Counts []uint32
	Words  []string
}

// offer takes a word that is commoner than the bucket's, or as common and shorter, or else earlier in the alphabet.
func (n *bucketNames) offer(place int, word []byte, count uint32) {
	if count < n.Counts[place] || len(word) > longestName {
		return
	}
	old := n.Words[place]
	if count > n.Counts[place] || len(word) < len(old) || len(word) == len(old) && string(word) < old {
		n.Counts[place], n.Words[place] = count, string(word)
	}
}

// HasWords reports whether there are buckets of free text to name.
func (d *Decoder) HasWords() bool { return d.bindings != nil && d.stated.Table.Find(RoleWords) != nil }

// NewWordNames returns empty names, and the function that adds a training record to them. The decoder has been settled on the profile.
func (d *Decoder) NewWordNames(p *Profile) (*WordNames, func(r *raw.Record)) {
	names := &WordNames{}
	for i, c := range d.stated.Table.Columns {
		if n := len(c.Buckets); c.Role == RoleWords && p.Columns[i].WordCounts != nil {
			names.Columns = append(names.Columns, bucketNames{i, make([]uint32, n), make([]string, n)})
		}
	}
	namers := make([]namer, len(names.Columns))
	for i, n := range names.Columns {
		namers[i].names, namers[i].sketch = &names.Columns[i], p.Columns[n.Column].WordCounts
		namers[i].vocabulary = d.encoder.columns[n.Column].vocabulary
	}
	var rows *profiler
	return names, func(r *raw.Record) {
		if rows == nil || rows.file != r.File {
			rows = d.newProfiler(p, r.File)
		}
		if !rows.hasLabel(&r.Cells) || !(rows.weight(&r.Cells) > 0) {
			return
		}
		for i, n := range names.Columns {
			if k := d.bindings[r.File].Cells[n.Column]; !isMissing(&rows.missing, &r.Cells, k) {
				namers[i].add(r.Cells.At(k))
			}
		}
	}
}

// namer offers one column's words to their buckets, on one thread.
type namer struct {
	tokenizer
	*vocabulary
	names  *bucketNames
	sketch wordSketch
	// offered has recent hashes. Most words of a text are common ones, and a second offer changes nothing.
	offered    [1 << 14]uint64
	candidates []candidate
}

// candidate is the word at a place among a text's hashes, with its count, and its bucket's place from 1 and count so far.
type candidate struct {
	word               int
	place, count, best uint32
}

// add takes its steps for all of a text's words in turn, so that their cache misses overlap.
func (n *namer) add(text []byte) {
	hashes, candidates := n.hash(text), n.candidates[:0]
	for i, hash := range hashes {
		if recent := &n.offered[hash%uint64(len(n.offered))]; *recent != hash {
			*recent, candidates = hash, append(candidates, candidate{word: i})
			n.places.expect(bucket(hash, n.bits))
		}
	}
	for i, c := range candidates {
		candidates[i].count = n.sketch.count(hashes[c.word])
	}
	for i, c := range candidates {
		if place := n.places.get(bucket(hashes[c.word], n.bits)); place > 0 {
			candidates[i].place, candidates[i].best = uint32(place), n.names.Counts[place-1]
		}
	}
	for _, c := range candidates {
		if c.place > 0 && c.count >= c.best {
			n.names.offer(int(c.place)-1, n.spell(c.word), c.count)
		}
	}
	n.candidates = candidates
}

// Merge adds another part of the input.
func (w *WordNames) Merge(other *WordNames) {
	for i, theirs := range other.Columns {
		for place, word := range theirs.Words {
			w.Columns[i].offer(place, []byte(word), theirs.Counts[place])
		}
	}
}

// NameWords gives the table's buckets their names. One that a continued model has named keeps that name.
func (d *Decoder) NameWords(names *WordNames) {
	for _, n := range names.Columns {
		c := &d.stated.Table.Columns[n.Column]
		for place, word := range c.BucketNames {
			n.Words[place] = cmp.Or(word, n.Words[place])
		}
		c.BucketNames = n.Words
	}
}

// bucketName is the column's name with a bucket's word, or else its number.
func (c *Column) bucketName(place int) string {
	if place < len(c.BucketNames) && c.BucketNames[place] != "" {
		return c.Name + "=" + c.BucketNames[place]
	}
	return c.Name + "#" + strconv.FormatUint(uint64(c.Buckets[place]), 10)
}

// FeatureKeys is [Schema.FeatureNames] with a number for every bucket. It tells whether two schemas have the same features.
func (s *Schema) FeatureKeys() []string {
	if s.Table == nil {
		return s.FeatureNames()
	}
	return s.Table.featureKeys()
}

func (s *Table) featureKeys() []string {
	bare := s.clone()
	for _, c := range bare.Spans() {
		c.BucketNames = nil
	}
	return bare.FeatureNames()
}
