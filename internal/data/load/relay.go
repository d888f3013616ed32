package load

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"
	"io"
	"slices"

	"localsgd/collective"
	"localsgd/internal/data/source"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels/rows/spill"
)

// relayed is a piece that waits in a rank's temporary file.
type relayed struct {
	Span        source.Span
	Rank, Bytes int
}

// relay has every rank parse its pieces into a temporary file, and then hands them all to rank 0
// in order. So only rank 0 writes the result, and no file system has to order the writes of several hosts.
func relay[B any](comm collective.Comm, parse func(emit func(*streamPiece[B]) error) error, take func(*streamPiece[B]) error) error {
	var mine []relayed
	spool, err := spill.Nameless("")
	if err == nil {
		defer spool.Close()
		err = parse(func(p *streamPiece[B]) error {
			var data bytes.Buffer
			err := gob.NewEncoder(&data).Encode(p)
			mine = append(mine, relayed{p.Span, comm.Rank(), data.Len()})
			if err == nil {
				_, err = data.WriteTo(spool)
			}
			return err
		})
	}
	if err != nil {
		err = fmt.Errorf("rank %d cannot keep its results in a temporary file: %w; set TMPDIR to a directory with room", comm.Rank(), err)
	}
	if err := cluster.Agree(comm, err); err != nil {
		return err
	}
	all := slices.Concat(cluster.Gather(comm, mine)...)
	slices.SortStableFunc(all, func(a, b relayed) int { return a.Span.Compare(b.Span) })
	spooled := bufio.NewReader(io.NewSectionReader(spool, 0, 1<<62))
	// After an error the messages go on, since the other ranks do not know of it yet.
	for _, r := range all {
		var data []byte
		switch {
		case r.Rank == comm.Rank():
			data = make([]byte, r.Bytes)
			_, readErr := io.ReadFull(spooled, data)
			err = cmp.Or(err, readErr)
			if r.Rank > 0 {
				comm.Send(data, 0)
			}
		case comm.Rank() == 0:
			data = comm.Receive(r.Rank)
		}
		if comm.Rank() == 0 && err == nil {
			var p streamPiece[B]
			if err = gob.NewDecoder(bytes.NewReader(data)).Decode(&p); err == nil {
				err = take(&p)
			}
		}
	}
	return cluster.Agree(comm, err)
}
