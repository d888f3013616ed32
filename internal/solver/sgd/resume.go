package sgd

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

// load fills a snapshot from the checkpoint, if there is one and Resume is set. All
// ranks call it together; they need not be as many as saved it. c may be nil.
func (c *Checkpoints) load(comm collective.Comm, into snapshot) (found bool, err error) {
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
		vector := into.vectors[name]
		if *vector == nil {
			*vector = pages.Make[float64](into.vectorSize(name))
		}
		copy(pages.Bytes(*vector), comm.Broadcast(read(name, len(*vector)), 0))
	}
	if m.Workers > 0 {
		into.workers.restore(comm, m.Steps, read)
	}
	if err != nil {
		err = corrupt(c.Path, err)
	}
	return true, cluster.Agree(comm, err)
}

// readManifest checks that the checkpoint is this run's, and fills the snapshot's state and schedule.
func (c *Checkpoints) readManifest(text []byte, into snapshot) (manifest, error) {
	var m manifest
	if err := json.Unmarshal(text, &m); err != nil {
		return m, corrupt(c.Path, err)
	}
	if changes := c.Identity.Differences(m.Identity); changes != "" {
		return m, fault.Input("cannot resume from %s: %s. Repeat the first command, or train into another directory", c.Path, changes)
	}
	fits := m.Method == into.method && m.Workers == into.workers.count && len(m.Steps) == m.Workers
	for _, name := range m.Vectors {
		fits = fits && into.vectors[name] != nil
	}
	if !fits {
		return m, corrupt(c.Path, errors.New("its method, workers or vectors are not this run's"))
	}
	m.State, m.Schedule = into.state, into.schedule
	if err := json.Unmarshal(text, &m); err != nil {
		return m, corrupt(c.Path, err)
	}
	return m, nil
}

// restore hands each worker its state, which only rank 0 can read.
func (w *workerStates) restore(comm collective.Comm, steps []int64, read func(name string, numbers int) []byte) {
	copy(w.steps, steps[w.first:])
	var lengths []int
	for _, worker := range w.each {
		lengths = append(lengths, len(worker.State()))
	}
	lengths = slices.Concat(cluster.Gather(comm, lengths)...)
	for worker := range w.count {
		data := read(workerMember(worker), lengths[worker])
		switch holder := cluster.Holder(worker, w.count, comm.Size()); {
		case holder != comm.Rank() && comm.Rank() == 0:
			comm.Send(data, holder)
		case holder == comm.Rank():
			if holder > 0 {
				data = comm.Receive(0)
			}
			state := make([]float64, lengths[worker])
			copy(pages.Bytes(state), data)
			w.each[worker-w.first].Restore(state)
		}
	}
}
