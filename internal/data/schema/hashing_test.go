package schema

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"
)

// The values are XXH64's published ones for "a" and "abc".
func TestTheHashNeverChanges(t *testing.T) {
	if a, abc := hashCategory([]byte(" A")), hashCategory([]byte("abc")); a != 0xd24ec4f1a98c6e5b || abc != 0x44bc2cf5ad770999 {
		t.Errorf("the hashes are %x and %x", a, abc)
	}
	if hashID(0x6867666564636261) != xxhash.Sum64String("abcdefgh") {
		t.Error("an id is not hashed as its 8 bytes, lowest first")
	}
}

func TestWords(t *testing.T) {
	for text, terms := range map[string][]string{
		"Free, FREE  prize_2!": {"free", "free", "prize_2", "free free", "free prize_2"},
		"Cafe\u0301 à":         {"café", "à", "café à"},
		"go中文":                 {"go", "中", "文", "go 中", "中 文"},
		"?!":                   nil,
	} {
		var want []uint64
		for _, term := range terms {
			want = append(want, xxhash.Sum64String(term)%(1<<20))
		}
		slices.Sort(want)
		if got := bucketsFor(new(tokenizer).hash([]byte(text)), 20); !slices.Equal(got, want) {
			t.Errorf("%q has the buckets %v, not %v", text, got, want)
		}
	}
}

func TestSpellingsPastTheLimit(t *testing.T) {
	draws := rand.New(rand.NewPCG(1, 1))
	counts, want := map[string]int{}, map[uint64]uint64{}
	whole, parts := &spellings{Bits: 16}, []*spellings{{Bits: 16}, {Bits: 16}, {Bits: 16}}
	for i := range 4 * MaxCategories {
		text := fmt.Appendf(nil, "ID%d", draws.IntN(3*MaxCategories))
		counts[string(text)]++
		want[xxhash.Sum64String("id"+string(text[2:]))%(1<<16)]++
		whole.add(text, xxhash.Sum64(text), true, TallyOf(1))
		parts[min(i%8, 2)].add(text, xxhash.Sum64(text), true, TallyOf(1)) // only the last passes the limit
	}
	parts[0].merge(parts[2])
	parts[0].merge(parts[1])
	singles := 0
	for _, count := range counts {
		singles += 1 / count
	}
	for _, s := range []*spellings{whole, parts[0]} {
		if !maps.Equal(maps.Collect(s.Buckets.all()), want) {
			t.Error("the buckets' counts are not the cells'")
		}
		for text, count := range s.all() {
			if count != int64(counts[string(text)]) {
				t.Fatalf("%s has the count %d, not %d", text, count, counts[string(text)])
			}
		}
		if ratio := float64(s.singles()) / float64(singles); ratio < 0.95 || ratio > 1.05 || s.singles() != whole.singles() {
			t.Errorf("%d of %d singles are found, and %d in one piece", s.singles(), singles, whole.singles())
		}
	}
}
