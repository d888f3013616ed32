package rows

import (
	"runtime"
	"slices"

	"localsgd/kernels/simd"
)

// Features appends those of the sparse rows [first, end), entry by entry.
func (r *Shard) Features(to []uint32, first, end int) []uint32 {
	defer runtime.KeepAlive(r)
	if w, packed := r.Words(); packed {
		return r.wordFeatures(w, to, first, end)
	}
	if r.layout.Precision == Float32 {
		return features[float32](r, to, first, end)
	}
	return features[float64](r, to, first, end)
}

func (r *Shard) wordFeatures(w simd.Words, to []uint32, first, end int) []uint32 {
	for i := first; i < end; {
		// Rows that follow each other in memory are read as one.
		run := Info{Offset: r.Info[i].Offset}
		for ; i < end && r.Info[i].Offset == run.Offset+4*int(run.Items); i++ {
			r.Reach(i)
			run.Items += r.Info[i].Items
		}
		words, after := Items[uint32](r, &run), min(run.Offset+4*int(run.Items), len(r.Data)-1)
		simd.Prefetch(&r.Data[after], 4*len(words))
		to = slices.Grow(to, len(words))[:len(to)+len(words)]
		own := to[len(to)-len(words):][:len(words)]
		for k, word := range words {
			own[k] = w.Feature(word)
		}
	}
	return to
}

func features[T simd.Float](r *Shard, to []uint32, first, end int) []uint32 {
	var unpacked []simd.Entry[T]
	for i := first; i < end; i++ {
		r.Reach(i)
		entries := Entries(r, &r.Info[i], &unpacked)
		to = slices.Grow(to, len(entries))[:len(to)+len(entries)]
		own := to[len(to)-len(entries):]
		for k := range own {
			own[k] = entries[k].Pair / 2
		}
	}
	return to
}

// BeginRenumbering gives the shard another number of features, of which the first few may be leading ones.
// All rows must then go through [Shard.Renumber] before any is read by a kernel.
func (r *Shard) BeginRenumbering(features, leading int) {
	if r.packing != nil && features > r.packing.MostFeatures {
		panic("rows: packed entries do not hold so many features")
	}
	r.layout.Features, r.leading, r.Leading = features, uint32(leading), nil
	if leading > 0 {
		r.Leading = make([]uint16, r.Len())
	}
}

// Renumber replaces what [Shard.Features] lists, in place, and moves each row's leading features to its front.
// Threads may renumber different rows at once.
func (r *Shard) Renumber(features []uint32, first, end int) {
	switch w, packed := r.Words(); {
	case packed:
		r.renumberWords(w, features, first, end)
	case r.layout.Precision == Float32:
		renumber[float32](r, features, first, end)
	default:
		renumber[float64](r, features, first, end)
	}
	runtime.KeepAlive(r)
}

func (r *Shard) renumberWords(w simd.Words, features []uint32, first, end int) {
	var others []uint32
	for i := first; i < end; i++ {
		words, leading, limit := r.RowWords(i), 0, r.leading
		others = slices.Grow(others[:0], len(words))[:len(words)]
		for k, feature := range features[:len(words)] {
			word := w.With(words[k], feature)
			words[leading], others[k-leading] = word, word
			leading += int((feature - limit) >> 31)
		}
		copy(words[leading:], others)
		if features = features[len(words):]; r.Leading != nil {
			r.Leading[i] = uint16(leading)
		}
	}
}

func renumber[T simd.Float](r *Shard, features []uint32, first, end int) {
	var unpacked, others []simd.Entry[T]
	for i := first; i < end; i++ {
		r.Reach(i)
		entries, leading := Entries(r, &r.Info[i], &unpacked), 0
		others = slices.Grow(others[:0], len(entries))[:len(entries)]
		for k, feature := range features[:len(entries)] { // no branch, since the kind cannot be predicted
			entry := simd.Entry[T]{Pair: 2 * feature, Value: entries[k].Value}
			entries[leading], others[k-leading] = entry, entry
			leading += int((feature - r.leading) >> 31)
		}
		copy(entries[leading:], others)
		for k := 0; r.packing != nil && k < len(entries); k++ {
			r.packing.Put(r.Address(&r.Info[i]), k, entries[k].Pair/2, float64(entries[k].Value))
		}
		if features = features[len(entries):]; r.Leading != nil {
			r.Leading[i] = uint16(leading)
		}
	}
}
