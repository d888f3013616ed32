package load

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/memory"
	"localsgd/kernels/rows"
	"localsgd/kernels/rows/spill"
)

// Rows that memory cannot hold go to files twice: as staged pieces, which every pass reads back
// one at a time, and then as the values of the shards. A row's label and address stay in memory.

// disk is where a rank may spill, and what it has found out about that.
type disk struct {
	comm collective.Comm
	dir  string
	// chosen says that the user set the limit on memory.
	chosen bool

	once sync.Once
	// staged holds pieces, unless there is an obstacle.
	staged   *spill.File
	obstacle error
}

// stagedFile returns the file for staged pieces, or else the reason why there is none.
func (d *disk) stagedFile() (*spill.File, error) {
	d.once.Do(func() {
		if _, d.obstacle = d.spillRoom(); d.obstacle == nil {
			d.staged, d.obstacle = d.createSpill()
		}
	})
	return d.staged, d.obstacle
}

func (d *disk) createSpill() (*spill.File, error) {
	file, err := spill.Create(d.dir)
	if err != nil {
		return nil, d.cannotSpill(err)
	}
	return file, nil
}

func (d *disk) spillRoom() (float64, error) {
	room, inMemory, err := spill.Room(d.dir)
	if inMemory && d.dir == "" && !d.chosen {
		err = errors.New("its files are held in memory")
	}
	return room, d.cannotSpill(err)
}

func (d *disk) cannotSpill(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%s cannot take the rest (%w)", spill.Dir(d.dir), cause)
}

// checkStaged reports any failure to read or write staged pieces. All ranks call it together.
func (d *disk) checkStaged() error {
	if d.staged == nil {
		return d.spillFailed(nil)
	}
	return d.spillFailed(d.staged.Err())
}

// dropStaged gives back the disk space of the staged pieces.
func (d *disk) dropStaged() {
	if d.staged != nil {
		d.staged.Close()
	}
	d.once, d.staged, d.obstacle = sync.Once{}, nil, nil
}

// spillFailed makes one error, on all ranks, of any rank's.
func (d *disk) spillFailed(cause error) (err error) {
	if cause != nil {
		err = fault.Input("not enough memory for the rows, and %w; give --spill a directory with room for them twice, or use more "+
			"ranks or memory", d.cannotSpill(cause))
	}
	return cluster.Agree(d.comm, err)
}

// storage says where shards are to go.
type storage struct {
	spilled bool
	// window is how much of a spilled file may be resident.
	window int
	// taken is the rank's memory that the rows and the need have.
	taken float64
	// bytes, if not 0, is the size of rows that are spilled because they do not fit.
	bytes float64
}

// placeRows decides whether a need and so many rows fit in memory, or else on disk.
// All ranks call it together, and agree.
func (l *loader) placeRows(need memory.Need, layout rows.Layout, staged *stage) (storage, error) {
	ranks := float64(l.comm.Size())
	all, addresses := float64(layout.Bytes(int(staged.Rows), int(staged.Nonzeros))), float64(staged.Rows)*float64(rows.InfoBytes)
	inMemory, onDisk := need, need
	inMemory.Shared += all
	const shuffleBytes = 8 // a copy of each visit
	// Reads that were announced before the window was last emptied may fill it a second time.
	onDisk.Shared, onDisk.Each = onDisk.Shared+addresses+shuffleBytes*float64(staged.Rows), onDisk.Each+2*spill.GroupBytes
	if l.Memory.Addresses { // a slab's addresses are given back only after the shards have taken theirs
		inMemory.Shared += ranks * float64(staged.Bytes)
	}
	refusal := l.Memory.Check(inMemory, l.comm.Size())
	anyRank := []float64{0}
	if refusal != nil {
		anyRank[0] = 1
	}
	l.comm.Allreduce(anyRank, collective.Max)
	if anyRank[0] == 0 {
		return storage{taken: need.Each + (need.Shared+all)/ranks}, nil
	}
	least, values := onDisk.Each+onDisk.Shared/ranks, (all-addresses)/ranks
	room, obstacle := l.disk.spillRoom()
	var err error
	switch {
	case refusal == nil && obstacle == nil: // another rank has less memory
	case l.Memory.Addresses:
		err = cmp.Or(refusal, obstacle) // a mapped file takes addresses too
	case need.Each >= l.Memory.Bytes || least >= inMemory.Each+inMemory.Shared/ranks:
		err = cmp.Or(refusal, obstacle)
	case least > l.Memory.Bytes:
		err = fmt.Errorf("%w. With its rows on disk, a rank would still need %s", cmp.Or(refusal, obstacle),
			memory.Format(least+l.Memory.Used))
	case obstacle != nil:
		err = fmt.Errorf("%w. Or give --spill another directory, since %w", cmp.Or(refusal, errors.New("another rank lacks memory")),
			obstacle)
	case values > room:
		err = fmt.Errorf("%w. Or give --spill a directory with %s free for each rank; %s has %s", refusal, memory.Format(2*values),
			spill.Dir(l.Spill), memory.Format(room))
	}
	if err := cluster.Agree(l.comm, err); err != nil {
		return storage{}, fault.Input("%w", err)
	}
	window := math.Min(2*spill.GroupBytes*float64(l.Threads), spill.GroupBytes+(l.Memory.Bytes-least)/4)
	return storage{spilled: true, window: int(window), taken: least + 2*(window-spill.GroupBytes), bytes: all}, nil
}

func (l *loader) noteSpilled(where storage, staged *stage) {
	if where.bytes > 0 {
		l.note("%s: the rows take %s, more than the memory allows, so they are kept in %s and read in blocks", staged.Name(),
			memory.Format(where.bytes), spill.Dir(l.Spill))
	}
}
