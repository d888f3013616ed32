package bench

import (
	"runtime"
	"unsafe"

	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
	"localsgd/kernels/step"
)

// readRows does no arithmetic: it loads each visited row's label, and one byte from each of its cache lines.
// Both are prefetched well ahead.
func readRows(shard *rows.Shard, visits []step.Visit) {
	const cacheLine = 64
	ahead, itemBytes := 2*shard.Lookahead(), shard.Layout().ItemBytes()
	info := func(j int) *rows.Info { return &shard.Info[visits[min(j, len(visits)-1)].Row] }
	var labels float64
	var bytes byte
	for j := range visits {
		simd.Prefetch((*byte)(unsafe.Pointer(info(j+2*ahead))), 1)
		shard.Prefetch(info(j + ahead))
		row := info(j)
		end := row.Offset + int(row.Items)*itemBytes
		for at := row.Offset &^ (cacheLine - 1); at < end; at += cacheLine {
			bytes += shard.Data[at]
		}
		labels += row.Label
	}
	runtime.KeepAlive(labels + float64(bytes))
	runtime.KeepAlive(shard)
}
