package delta

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"

	"localsgd/internal/data/source/parquet"
	"localsgd/internal/data/source/raw"
)

// readCheckpoint reads the Parquet files that hold a version's whole state, an action a row.
func (t *table) readCheckpoint(parts []string) error {
	for _, path := range parts {
		sidecars, err := t.readPart(path)
		if err != nil {
			return damaged(err)
		}
		if sidecars {
			return unfollowed("V2 checkpoints")
		}
	}
	return nil
}

func (t *table) readPart(path string) (sidecars bool, err error) {
	handle, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil {
		return false, err
	}
	file, err := parquet.Open(handle, info.Size(), raw.Hints{})
	if err != nil {
		return false, err
	}
	all := func(prefix, suffix string) []string {
		values, cause := file.Strings(prefix, suffix)
		err = cmp.Or(err, cause)
		return values
	}
	present := func(prefix string) []string {
		return slices.DeleteFunc(all(prefix, ""), func(s string) bool { return s == "" })
	}
	if schemas := present("metaData.schemaString"); len(schemas) > 0 {
		t.metadata = metadata{schemas[0], map[string]string{}}
		keys, values := all("metaData.configuration.", ".key"), all("metaData.configuration.", ".value")
		for i := range min(len(keys), len(values)) {
			t.Configuration[keys[i]] = values[i]
		}
	}
	if versions := present("protocol.minReaderVersion"); len(versions) > 0 {
		t.MinReaderVersion, _ = strconv.Atoi(versions[0])
		t.ReaderFeatures = present("protocol.readerFeatures.")
	}
	paths, vectors := all("add.path", ""), all("add.deletionVector.storageType", "")
	keys, values := all("add.partitionValues.", ".key"), all("add.partitionValues.", ".value")
	// Every file has as many partition values as the others. A row without any has one that is empty.
	added := len(present("add.path"))
	each := max(1, (len(keys)-len(paths)+added)/max(1, added))
	if err == nil && (len(keys) != len(values) || len(keys) != len(paths)+added*(each-1)) {
		return false, errUneven
	}
	for i := 0; i < len(paths) && err == nil; i++ {
		n := 1
		if paths[i] != "" {
			e := &entry{Path: paths[i], PartitionValues: map[string]string{}}
			for k, key := range keys[:each] {
				e.PartitionValues[key] = values[k]
			}
			if i < len(vectors) && vectors[i] != "" {
				e.DeletionVector = new(struct{})
			}
			t.files[e.name()], n = e, each
		}
		keys, values = keys[n:], values[n:]
	}
	return len(present("sidecar.path")) > 0, err
}

var errUneven = errors.New("the files of a checkpoint differ in their partition columns")
