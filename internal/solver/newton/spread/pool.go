package spread

import (
	"slices"
	"unsafe"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
)

// Pool is a copy, on rank 0, of all workers' rows in the workers' order. Its vectors are the ranks' parts, end
// to end. All ranks call its functions together.
type Pool struct {
	// Shard is nil on the other ranks.
	Shard *rows.Shard

	layout  *Layout
	workers int
	// features has the number that each rank owns, and rows the number that it has.
	features, rows []int
}

// pooledRow and pooledEntry are how rows travel.
type (
	pooledRow   struct{ weight, entries float64 }
	pooledEntry struct{ feature, value float64 }
)

// NewPool copies the rows of so many workers. The layout must be by use, with no common features.
func (l *Layout) NewPool(workers int) *Pool {
	n := l.Numbering
	p := &Pool{layout: l, workers: workers, features: cluster.Gather(l.comm, n.firstGhost)}
	numbers, all := make([]float64, len(n.Features)), 0
	for rank, owned := range p.features {
		for i := 0; rank == l.comm.Rank() && i < owned; i++ {
			numbers[i] = float64(all + i)
		}
		all += owned
	}
	collective.Read(n.exchange, numbers[n.firstGhost:], numbers, 1)

	ownRows, ownEntries := listRows(n.shards, numbers)
	p.rows = cluster.Gather(l.comm, len(ownRows))
	allRows, _ := collective.Deliver(l.comm, ownRows, p.onlyFirst(len(ownRows)))
	entries, _ := collective.Deliver(l.comm, ownEntries, p.onlyFirst(len(ownEntries)))
	if l.comm.Rank() == 0 {
		p.Shard = shardOf(rows.Layout{Features: all, Precision: l.matrix.Precision, Sparse: true}, allRows, entries)
	}
	return p
}

// listRows gives each feature the number that it has in numbers.
func listRows(shards []*rows.Shard, numbers []float64) (list []pooledRow, entries []pooledEntry) {
	count := 0
	for _, shard := range shards {
		for i := range shard.Info {
			count += int(shard.Info[i].Items)
		}
	}
	entries = make([]pooledEntry, 0, count)
	var features []uint32
	var values []float64
	for _, shard := range shards {
		for i := range shard.Len() {
			features, values = shard.Row(i, features[:0], values[:0])
			list = append(list, pooledRow{shard.Weight(i), float64(len(features))})
			for k, feature := range features {
				entries = append(entries, pooledEntry{numbers[feature], values[k]})
			}
		}
	}
	return list, entries
}

// shardOf gives the rows no labels, which steps on a quadratic do not read.
func shardOf(layout rows.Layout, list []pooledRow, entries []pooledEntry) *rows.Shard {
	shard := rows.New(layout, len(list), len(entries))
	features, values := []uint32{}, []float64{}
	for i, row := range list {
		features, values = features[:0], values[:0]
		for _, entry := range entries[:int(row.entries)] {
			features, values = append(features, uint32(entry.feature)), append(values, entry.value)
		}
		shard.Set(i, 0, row.weight, features, values)
		entries = entries[len(features):]
	}
	return shard
}

// CollectVector fills a vector of the pool, on rank 0, from every rank's part.
func (p *Pool) CollectVector(whole, own []float32) {
	p.collect(whole, own, p.features, p.layout.matrix.FeatureStep)
}

// CollectRows is the same for width numbers of each row.
func (p *Pool) CollectRows(all, own []float32, width int) { p.collect(all, own, p.rows, width) }

func (p *Pool) collect(all, own []float32, counts []int, width int) {
	comm, size := p.layout.comm, width*int(unsafe.Sizeof(own[0]))
	sent, received, total := p.counts(counts)
	comm.Alltoallv(pages.Bytes(own[:sent[0]*width]), sent, pages.Bytes(all[:total*width]), received, size)
	p.note(counts, size)
}

// Distribute is the inverse of [Pool.CollectVector].
func (p *Pool) Distribute(own, whole []float64) {
	comm, width := p.layout.comm, p.layout.matrix.FeatureStep
	size := width * int(unsafe.Sizeof(own[0]))
	received, sent, total := p.counts(p.features)
	comm.Alltoallv(pages.Bytes(whole[:total*width]), sent, pages.Bytes(own[:received[0]*width]), received, size)
	p.note(p.features, size)
}

// counts are those of an exchange in which each rank gives rank 0 some items: what this one gives to each,
// takes from each, and takes in all.
func (p *Pool) counts(items []int) (given, taken []int, total int) {
	me := p.layout.comm.Rank()
	if me > 0 {
		return p.onlyFirst(items[me]), p.onlyFirst(0), 0
	}
	return p.onlyFirst(items[me]), slices.Clone(items), sum(items)
}

func (p *Pool) onlyFirst(count int) []int {
	counts := make([]int, p.layout.comm.Size())
	counts[0] = count
	return counts
}

// note records what would pass through the first worker's link, if each had a host of its own.
func (p *Pool) note(counts []int, size int) {
	p.layout.pooled = append(p.layout.pooled, float64(sum(counts)*size)*float64(p.workers-1)/float64(p.workers))
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}
