package solver

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"localsgd/collective"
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
	var archive *zip.ReadCloser
	var text []byte
	err = cluster.OnRoot(comm, func() (err error) {
		archive, text, err = openCheckpoint(c.Path)
		return err
	})
	if archive != nil {
		defer archive.Close()
	}
	text = comm.Broadcast(text, 0)
	if err != nil || len(text) == 0 {
		return false, err
	}
	m, err = c.readManifest(text, into)
	if err != nil {
		return false, err
	}

	// Rank 0 passes on an empty member where it cannot read one, and says why at the end.
	read := func(name string, numbers int) (data []byte) {
		if archive == nil || err != nil {
			return nil
		}
		data, err = store.ReadMember(&archive.Reader, name, 8*numbers)
		if err == nil && len(data) != 8*numbers {
			data, err = nil, fmt.Errorf("%s is too short", name)
		}
		return data
	}
	for _, name := range m.Vectors {
		vector := into.Vectors[name]
		if *vector == nil {
			*vector = pages.Make[float64](into.VectorSize(name))
		}
		copy(pages.Bytes(*vector), comm.Broadcast(read(name, len(*vector)), 0))
	}
	if m.Workers > 0 {
		into.Workers.restore(comm, m.Steps, read)
	}
	if err != nil {
		err = Corrupt(c.Path, err)
	}
	return true, cluster.Agree(comm, err)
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
	fits := m.Method == into.Method && m.Workers == into.Workers.Count && len(m.Steps) == m.Workers
	for _, name := range m.Vectors {
		fits = fits && into.Vectors[name] != nil
	}
	if !fits {
		return m, Corrupt(c.Path, errors.New("its method, workers or vectors are not this run's"))
	}
	m.State, m.Schedule = into.State, into.Schedule
	if err := json.Unmarshal(text, &m); err != nil {
		return m, Corrupt(c.Path, err)
	}
	return m, nil
}

// restore hands each worker its state, which only rank 0 can read.
func (w *WorkerStates) restore(comm collective.Comm, steps []int64, read func(name string, numbers int) []byte) {
	copy(w.Steps, steps[w.First:])
	var lengths []int
	for _, worker := range w.Each {
		lengths = append(lengths, len(worker.State()))
	}
	lengths = slices.Concat(cluster.Gather(comm, lengths)...)
	for worker := range w.Count {
		data := read(workerMember(worker), lengths[worker])
		switch holder := cluster.Holder(worker, w.Count, comm.Size()); {
		case holder != comm.Rank() && comm.Rank() == 0:
			comm.Send(data, holder)
		case holder == comm.Rank():
			if holder > 0 {
				data = comm.Receive(0)
			}
			state := make([]float64, lengths[worker])
			copy(pages.Bytes(state), data)
			w.Each[worker-w.First].Restore(state)
		}
	}
}

// Peek reads a method's state from the checkpoint to resume from, if there is one, ahead of
// [Checkpoints.Load]. All ranks call it together. c may be nil.
func (c *Checkpoints) Peek(comm collective.Comm, state any) (found bool, err error) {
	if c == nil || !c.Resume {
		return false, nil
	}
	var text []byte
	err = cluster.OnRoot(comm, func() error {
		archive, manifestText, err := openCheckpoint(c.Path)
		if archive == nil {
			return err
		}
		text = manifestText
		return archive.Close()
	})
	text = comm.Broadcast(text, 0)
	if err != nil || len(text) == 0 {
		return false, err
	}
	if err := json.Unmarshal(text, &manifest{State: state}); err != nil {
		return false, Corrupt(c.Path, err)
	}
	return true, nil
}
