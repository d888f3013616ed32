package schema

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"localsgd/internal/data/source/cell"
)

// What is hashed here, and how, is part of the model format and must never change.

// DefaultHashBits is used where hashing is needed and --hash does not say how.
const DefaultHashBits = 20

// MaxHashBits is the limit on --hash.
const MaxHashBits = 32

// bucket is the low bits of a hash.
func bucket(hash uint64, bits int) uint64 { return hash & (1<<(bits&63) - 1) }

// hashCategory hashes what the spellings of a category share.
func hashCategory(text []byte) uint64 {
	if cell.IsKey(text) {
		return xxhash.Sum64(text)
	}
	var room [64]byte
	return xxhash.Sum64(cell.AppendKey(room[:0], text))
}

// categoryBucket is a hashed category's. 7.0 is 7, as pandas writes a column of ids that has missing cells.
func categoryBucket(text []byte, bits int, keepsCase bool) uint64 {
	if text = withoutPointZero(text); keepsCase {
		return bucket(xxhash.Sum64String(cell.Clean(text)), bits)
	}
	return bucket(hashCategory(text), bits)
}

func withoutPointZero(text []byte) []byte {
	if whole, found := bytes.CutSuffix(text, []byte(".0")); found && cell.IsDigits(whole) {
		return whole
	}
	return text
}

// hashID hashes a LIBSVM index.
func hashID(id uint64) uint64 {
	var data [8]byte
	binary.LittleEndian.PutUint64(data[:], id)
	return xxhash.Sum64(data[:])
}

// PairSeparator stands between the two categories of a cross. It is ASCII's unit separator.
const PairSeparator = "\x1f"

// appendPair spells the category of a cross.
func appendPair(to, a, b []byte) []byte {
	return append(append(append(to, a...), PairSeparator...), b...)
}

// tokenizer finds the words of a text. It reuses its memory.
type tokenizer struct {
	key, pair []byte
	words     [][]byte
	hashes    []uint64
}

// hash returns that of each word, and then of each two neighbouring words. A word is a run of
// letters, digits and underscores, in lower case.
func (t *tokenizer) hash(text []byte) []uint64 {
	t.key, t.words, t.hashes = cell.AppendKey(t.key[:0], text), t.words[:0], t.hashes[:0]
	for word, rest := nextWord(t.key); word != nil; word, rest = nextWord(rest) {
		t.words = append(t.words, word)
	}
	for i := range 2*len(t.words) - 1 {
		t.hashes = append(t.hashes, xxhash.Sum64(t.spell(i)))
	}
	return t.hashes
}

// spell gives the word or pair whose hash is at a place.
func (t *tokenizer) spell(i int) []byte {
	if i < len(t.words) {
		return t.words[i]
	}
	i -= len(t.words)
	t.pair = append(append(append(t.pair[:0], t.words[i]...), ' '), t.words[i+1]...)
	return t.pair
}

// bucketsFor replaces hashes by their buckets, sorted and with repeats.
func bucketsFor(hashes []uint64, bits int) []uint64 {
	for i, hash := range hashes {
		hashes[i] = bucket(hash, bits)
	}
	slices.Sort(hashes)
	return hashes
}

// unspaced scripts put no spaces between words, so each of their characters counts as one.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai}

// nextWord returns nil if there is none.
func nextWord(text []byte) (word, rest []byte) {
	start := 0
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		alone := r >= utf8.RuneSelf && unicode.In(r, unspaced...)
		switch {
		case !alone && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r >= utf8.RuneSelf && unicode.IsMark(r)):
		case start < i:
			return text[start:i], text[i:]
		case alone:
			return text[i : i+size], text[i+size:]
		default:
			start = i + size
		}
		i += size
	}
	if start < len(text) {
		return text[start:], nil
	}
	return nil, nil
}
