package rows

// Where returns a shard of some of the sparse rows, in order. It shares their entries, but has labels and weights of its own.
func (r *Shard) Where(keep func(row int) bool) *Shard {
	var kept []int32
	for i := range r.Info {
		if keep(i) {
			kept = append(kept, int32(i))
		}
	}
	view := *r
	view.Info, view.Offsets, view.Folds, view.Leading = pick(r.Info, kept), pick(r.Offsets, kept), pick(r.Folds, kept), pick(r.Leading, kept)
	if r.Spilled != nil {
		spilled := *r.Spilled
		spilled.BlockRows, view.Spilled = max(1, spilled.BlockRows*len(kept)/max(1, r.Len())), &spilled
	}
	return &view
}

func pick[T any](all []T, places []int32) []T {
	if all == nil {
		return nil
	}
	some := make([]T, len(places))
	for k, i := range places {
		some[k] = all[i]
	}
	return some
}
