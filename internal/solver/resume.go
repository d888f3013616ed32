package solver

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"localsgd/collective"
	"localsgd/internal/sys/blocks"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/store"
)

// Load fills a snapshot from the checkpoint, if there is one and Resume is set. All
// ranks call it together; they need not be as many as saved it. c may be nil.
func (c *Checkpoints) Load(comm collective.Comm, into Snapshot) (found bool, err error) {
	if c == nil || !c.Resume {
		return false, nil
	}
	var m manifest
	if c.BytesSent != nil {
		m.BytesSent = *c.BytesSent
		defer func() { *c.BytesSent = m.BytesSent }()
	}
	text, index, err := c.open(comm)
	if err != nil || len(text) == 0 {
		return false, err
	}
	m, err = c.readManifest(text, into)
	if err != nil {
		return false, err
	}
	if now, before := c.Sharing, m.Sharing; now != nil && before != nil {
		now.Cores, now.Ranks = now.Cores || before.Cores, now.Ranks || before.Ranks
	}
	stored := contents{comm, c.Path, m, map[string][]blocks.Block{}}
	for _, block := range index {
		stored.blocks[block.Name] = append(stored.blocks[block.Name], block)
	}
	if err := stored.restore(into); err != nil {
		return true, Corrupt(c.Path, err)
	}
	return true, nil
}

// open gives all ranks the manifest, which is empty if there is no checkpoint, and the places of the numbers.
func (c *Checkpoints) open(comm collective.Comm) (text []byte, index []blocks.Block, err error) {
	err = cluster.OnRoot(comm, func() error {
		archive, manifestText, err := openCheckpoint(c.Path)
		if archive == nil {
			return err
		}
		defer archive.Close()
		text = manifestText
		if index, err = readIndex(&archive.Reader); err != nil {
			return Corrupt(c.Path, err)
		}
		return nil
	})
	return comm.Broadcast(text, 0), cluster.FromRoot(comm, index), err
}

// readIndex lists the archive's members as blocks too, since they are not compressed. Before format 3 there were no others.
func readIndex(archive *zip.Reader) (index []blocks.Block, err error) {
	text, err := store.ReadMember(archive, indexMember, largestJSON)
	if err == nil {
		err = json.Unmarshal(text, &index)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, member := range archive.File {
		offset, err := member.DataOffset()
		if err != nil {
			return nil, err
		}
		index = append(index, blocks.Block{Name: member.Name, Offset: offset, Size: int64(member.UncompressedSize64), CRC: member.CRC32})
	}
	return index, nil
}

// readManifest checks that the checkpoint is this run's, and fills the snapshot's state and schedule.
func (c *Checkpoints) readManifest(text []byte, into Snapshot) (manifest, error) {
	var m manifest
	if err := json.Unmarshal(text, &m); err != nil {
		return m, Corrupt(c.Path, err)
	}
	if changes := c.Identity.Differences(m.Identity); changes != "" {
		return m, fault.Input("cannot resume from %s: %s. Repeat the first command, or train into another directory", c.Path, changes)
	}
	if m.Method == "sgd-experiment" { // format 2's name for Local SGD with an experiment
		m.Method = ""
	}
	if m.Method != into.Method || m.Workers != into.Workers.Count || len(m.Steps) != m.Workers {
		return m, Corrupt(c.Path, errors.New("its method or workers are not this run's"))
	}
	m.State, m.Schedule = into.State, into.Schedule
	if err := json.Unmarshal(text, &m); err != nil {
		return m, Corrupt(c.Path, err)
	}
	return m, nil
}

// contents are the numbers of a checkpoint. All ranks call its methods together, and get the same error.
type contents struct {
	comm     collective.Comm
	path     string
	manifest manifest
	blocks   map[string][]blocks.Block
}

// restore skips the vectors that the snapshot does not name.
func (c contents) restore(into Snapshot) error {
	for _, name := range slices.Concat(c.manifest.Vectors, slices.Sorted(maps.Keys(c.manifest.Spread))) {
		if vector := into.Vectors[name]; vector != nil {
			if *vector == nil {
				*vector = pages.Make[float64](into.VectorSize(name))
			}
			if err := c.restoreVector(name, pages.Bytes(*vector)); err != nil {
				return err
			}
		}
	}
	parts := into.parts()
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		part, stored := parts[name], c.blocks[name]
		s, isSpread := c.manifest.Spread[name]
		if isSpread && s != (shape{part.features, part.size}) || !isSpread && !isWhole(stored, part.features*part.size) {
			return misfit(name)
		}
		if err := part.restore(c.comm, c.path, stored, !isSpread); err != nil {
			return err
		}
	}
	return c.restoreWorkers(into.Workers)
}

func misfit(name string) error {
	return fmt.Errorf("%s is missing, or has another length than this run's", name)
}

// isWhole allows for float32s, of which a whole vector holds an even number.
func isWhole(stored []blocks.Block, size int) bool {
	return len(stored) == 1 && stored[0].Size == int64(padded(size))
}

func padded(size int) int { return (size + 7) / 8 * 8 }

// restoreVector reads the file once, on rank 0.
func (c contents) restoreVector(name string, vector []byte) error {
	stored := c.blocks[name]
	s, isSpread := c.manifest.Spread[name]
	if isSpread && (s.Size < 1 || padded(s.Features*s.Size) != len(vector)) || !isSpread && !isWhole(stored, len(vector)) {
		return misfit(name)
	}
	if c.comm.Rank() > 0 {
		stored = nil
	}
	clear(vector)
	err := blocks.Read(c.comm, c.path, stored, func(_ int, data []byte) error {
		if isSpread {
			return s.eachEntry(data, func(feature int, numbers []byte) { copy(vector[feature*s.Size:], numbers) })
		}
		copy(vector, data)
		return nil
	})
	for wave := range slices.Chunk(vector, blocks.WaveBytes) {
		copy(wave, c.comm.Broadcast(wave, 0))
	}
	return err
}

func (c contents) restoreWorkers(w WorkerStates) error {
	copy(w.Steps, c.manifest.Steps[w.First:])
	var wanted []blocks.Block
	var err error
	for i, worker := range w.Each {
		name := workerMember(w.First + i)
		if wanted = append(wanted, c.blocks[name]...); !isWhole(c.blocks[name], 8*len(worker.State())) {
			err = misfit(name)
		}
	}
	if err := cluster.Agree(c.comm, err); err != nil {
		return err
	}
	return blocks.Read(c.comm, c.path, wanted, func(i int, data []byte) error {
		w.Each[i].Restore(pages.View[float64](data))
		return nil
	})
}

// Peek reads a method's state from the checkpoint to resume from, if there is one, ahead of
// [Checkpoints.Load]. All ranks call it together. c may be nil.
func (c *Checkpoints) Peek(comm collective.Comm, state any) (found bool, err error) {
	if c == nil || !c.Resume {
		return false, nil
	}
	text, _, err := c.open(comm)
	if err != nil || len(text) == 0 {
		return false, err
	}
	if err := json.Unmarshal(text, &manifest{State: state}); err != nil {
		return false, Corrupt(c.Path, err)
	}
	return true, nil
}
