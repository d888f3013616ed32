package train

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"

	"localsgd/internal/cluster"
	"localsgd/internal/fault"
	"localsgd/internal/pages"
	"localsgd/internal/store"
)

// resume continues from the checkpoint, if there is one, on any number of ranks.
func (r *run) resume() (resumed bool, err error) {
	if r.Checkpoints == nil || !r.Checkpoints.Resume {
		return false, nil
	}
	path := r.Checkpoints.Path
	var archive *zip.ReadCloser
	var text []byte
	err = cluster.OnRoot(r.comm, func() (err error) {
		archive, text, err = openCheckpoint(path)
		return err
	})
	if archive != nil {
		defer archive.Close()
	}
	if text = r.comm.Broadcast(text, 0); err != nil || len(text) == 0 {
		return false, err
	}
	m, err := r.readManifest(text)
	if err != nil {
		return false, err
	}

	// Rank 0 passes on an empty member where it cannot read one, and says why at the end.
	read := func(name string, numbers int) []byte {
		if archive == nil || err != nil {
			return nil
		}
		var data []byte
		if data, err = store.ReadMember(&archive.Reader, name, 8*numbers); err == nil && len(data) != 8*numbers {
			data, err = nil, fmt.Errorf("%s is too short", name)
		}
		return data
	}
	for _, name := range m.Vectors {
		vector := r.vectors()[name]
		if *vector == nil {
			*vector = r.newVector()
		}
		copy(pages.Bytes(*vector), r.comm.Broadcast(read(name, r.facts.Size), 0))
	}
	r.restoreWorkers(m.Steps, read)
	if err != nil {
		err = corrupt(path, err)
	}
	r.clock.charge(&r.Seconds.Checkpoint)
	return true, cluster.Agree(r.comm, err)
}

// readManifest restores r.state and the schedule's.
func (r *run) readManifest(text []byte) (manifest, error) {
	path := r.Checkpoints.Path
	var identity struct{ Identity Identity }
	if err := json.Unmarshal(text, &identity); err != nil {
		return manifest{}, corrupt(path, err)
	}
	if changes := r.Checkpoints.Identity.Differences(identity.Identity); changes != "" {
		return manifest{}, fault.Input("cannot resume from %s: %s. Repeat the first command, or train into another directory", path, changes)
	}
	m := manifest{State: &r.state, Schedule: r.Schedule}
	if err := json.Unmarshal(text, &m); err != nil {
		return m, corrupt(path, err)
	}
	fits := m.Workers == r.facts.Workers && len(m.Steps) == m.Workers
	for _, name := range m.Vectors {
		fits = fits && r.vectors()[name] != nil
	}
	if !fits {
		return m, corrupt(path, errors.New("its workers or vectors are not this run's"))
	}
	return m, nil
}

func (r *run) restoreWorkers(steps []int64, read func(name string, numbers int) []byte) {
	copy(r.team.steps, steps[r.facts.FirstWorker:])
	state := r.team.workers[0].State()
	for worker := range steps {
		data := read(workerMember(worker), len(state))
		switch holder := r.rankOf(worker); {
		case holder != r.comm.Rank() && r.comm.Rank() == 0:
			r.comm.Send(data, holder)
		case holder == r.comm.Rank():
			if holder > 0 {
				data = r.comm.Receive(0)
			}
			copy(pages.Bytes(state), data)
			r.team.workers[worker-r.facts.FirstWorker].Restore(state)
		}
	}
}
