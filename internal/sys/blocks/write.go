// Package blocks lets all ranks write one file at once, and read it again on any number of ranks.
//
// The file is a row of checksummed blocks, and then whatever rank 0 adds, such as their index. It appears whole or
// not at all. A rank whose host does not see the file goes through rank 0.
package blocks

import (
	"cmp"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"slices"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/store"
)

// Block says where some bytes lie in the file. It is a stored format.
type Block struct {
	Name   string `json:"name"`
	Offset int64  `json:"offset"`
	Size   int64  `json:"size"`
	CRC    uint32 `json:"crc32"`
}

// WaveBytes is about what a rank holds at once.
const WaveBytes = 4 << 20

// alignment keeps two ranks off one page, which clients of NFS would overwrite for each other.
const alignment = 64 << 10

// Write is called by all ranks together, each with its own named blocks. Rank 0 then calls finish, with
// the list of all blocks and a writer that goes on at the offset end.
func Write(comm collective.Comm, output store.Output, path string, own iter.Seq2[string, []byte],
	finish func(w io.Writer, end int64, all []Block) error,
) error {
	var partial *store.Partial
	w, name := writer{comm: comm, path: path}, ""
	err := cluster.OnRoot(comm, func() (err error) {
		if partial, err = output.Create(path); err == nil {
			w.file, name = partial.File, partial.File.Name()
		}
		return err
	})
	if err != nil {
		return err
	}
	if name = cluster.FromRoot(comm, name); comm.Rank() == 0 {
		defer partial.Discard()
	} else {
		w.file, _ = os.OpenFile(name, os.O_WRONLY, 0) // the name is unique, so a host that has it shares the directory
	}
	w.writeAll(own)
	if comm.Rank() > 0 && w.file != nil {
		w.fail(w.file.Sync())
		w.fail(w.file.Close())
	}
	if err := cluster.Agree(comm, w.err); err != nil {
		return err
	}
	all := slices.Concat(cluster.Gather(comm, w.written)...)
	return cluster.OnRoot(comm, func() error {
		if _, err := w.file.Seek(w.end, io.SeekStart); err != nil {
			return store.Unwritable(path, err)
		}
		if err := partial.Finish(func(out io.Writer) error { return finish(out, w.end, all) }); err != nil {
			return err
		}
		return output.Commit(partial)
	})
}

type writer struct {
	comm    collective.Comm
	path    string
	file    *os.File // nil if this rank cannot open it
	end     int64    // of what all ranks have written
	written []Block
	err     error
}

// share is what a rank has for one wave.
type share struct {
	Size          int64
	Relayed, Last bool
}

func (w *writer) writeAll(own iter.Seq2[string, []byte]) {
	var wave [][]byte
	size := int64(0)
	for name, data := range own {
		w.written = append(w.written, Block{name, size, int64(len(data)), crc32.ChecksumIEEE(data)})
		if wave, size = append(wave, data), size+int64(len(data)); size >= WaveBytes {
			w.writeWave(wave, share{Size: size})
			wave, size = nil, 0
		}
	}
	for !w.writeWave(wave, share{Size: size, Last: true}) {
		wave, size = nil, 0
	}
}

// writeWave puts the ranks' next blocks one behind another, and reports whether no rank has more.
func (w *writer) writeWave(wave [][]byte, own share) (done bool) {
	own.Relayed = w.file == nil
	shares := cluster.Gather(w.comm, own)
	offsets, done := make([]int64, len(shares)), true
	for rank, s := range shares {
		if s.Size > 0 && len(shares) > 1 {
			w.end = (w.end + alignment - 1) / alignment * alignment
		}
		offsets[rank], w.end, done = w.end, w.end+s.Size, done && s.Last
	}
	for i, data := range wave {
		block := &w.written[len(w.written)-len(wave)+i]
		block.Offset += offsets[w.comm.Rank()]
		if !own.Relayed {
			w.writeAt(data, block.Offset)
		} else if len(data) > 0 {
			w.comm.Send(data, 0)
		}
	}
	for rank, s := range shares {
		for at := offsets[rank]; w.comm.Rank() == 0 && s.Relayed && at < offsets[rank]+s.Size; {
			data := w.comm.Receive(rank)
			w.writeAt(data, at)
			at += int64(len(data))
		}
	}
	return done
}

// writeAt does nothing after a failure, but the rank keeps in step with the others.
func (w *writer) writeAt(data []byte, offset int64) {
	if w.err == nil {
		_, err := w.file.WriteAt(data, offset)
		w.fail(err)
	}
}

func (w *writer) fail(err error) { w.err = cmp.Or(w.err, store.Unwritable(w.path, err)) }
