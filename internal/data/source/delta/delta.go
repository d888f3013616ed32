// Package delta reads the log of a Delta table, which says which of its Parquet files hold its rows now.
// It follows the reader's side of the Delta protocol, and refuses by name what it does not follow.
package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// LogName is the log's directory, inside the table's.
const LogName = "_delta_log"

// File is one of a table's files.
type File struct {
	// Path starts at the table's directory, and has slashes.
	Path    string
	Columns []Column
}

// Column is one of the table's. Value is that of all a file's rows if the file lacks the column:
// its partition's, or empty if the column was added later.
type Column struct{ Name, Value string }

// action is one line of a commit.
type action struct {
	Add, Remove *entry
	MetaData    *metadata
	Protocol    *protocol
}

type entry struct {
	Path            string
	PartitionValues map[string]string
	DeletionVector  *struct{}
}

type metadata struct {
	SchemaString  string
	Configuration map[string]string
}

type protocol struct {
	MinReaderVersion int
	ReaderFeatures   []string
}

// table is the state that a log's actions lead to.
type table struct {
	metadata
	protocol
	files map[string]*entry
}

func unfollowed(feature string) error {
	return fmt.Errorf("this Delta table uses %s, which cannot be read; write its rows out as plain Parquet", feature)
}

func damaged(cause any) error {
	return fmt.Errorf("the Delta table's log is incomplete or damaged (%v); copy the whole table again", cause)
}

// Files lists the files of the table's latest version, in order of name.
func Files(root string) (files []File, err error) {
	t := &table{files: map[string]*entry{}}
	if err := t.replay(filepath.Join(root, LogName)); err != nil {
		return nil, err
	}
	if err := t.check(); err != nil {
		return nil, err
	}
	var schema struct{ Fields []struct{ Name string } }
	if err := json.Unmarshal([]byte(t.SchemaString), &schema); err != nil {
		return nil, damaged("it has no schema")
	}
	for _, path := range slices.Sorted(maps.Keys(t.files)) {
		f, e := File{Path: path}, t.files[path]
		if e.DeletionVector != nil {
			return nil, unfollowed("deletion vectors")
		}
		if address, err := url.Parse(e.Path); err == nil && address.IsAbs() || !filepath.IsLocal(path) {
			return nil, unfollowed("files outside its directory, as a shallow clone does")
		}
		for _, field := range schema.Fields {
			f.Columns = append(f.Columns, Column{field.Name, e.PartitionValues[field.Name]})
		}
		files = append(files, f)
	}
	return files, nil
}

// harmless features need nothing of a reader, or are refused where they are in use.
var harmless = []string{"timestampNtz", "typeWidening", "vacuumProtocolCheck", "deletionVectors", "columnMapping", "v2Checkpoint"}

func (t *table) check() error {
	const latest = 3
	if mode := t.Configuration["delta.columnMapping.mode"]; mode != "" && mode != "none" {
		return unfollowed("column mapping")
	}
	if t.MinReaderVersion > latest {
		return unfollowed(fmt.Sprint("version ", t.MinReaderVersion, " of the protocol"))
	}
	for _, feature := range t.ReaderFeatures {
		if !slices.Contains(harmless, feature) {
			return unfollowed("the feature " + strconv.Quote(feature))
		}
	}
	return nil
}

// logFile matches a commit, a checkpoint or one of its parts, and a checkpoint that is named by a UUID.
var logFile = regexp.MustCompile(`^(\d{20})\.(?:(json)|checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet|checkpoint\.(.{36})\.(?:json|parquet))$`)

// replay starts from the latest whole checkpoint, if there is one.
func (t *table) replay(log string) error {
	entries, err := os.ReadDir(log)
	if err != nil {
		return err
	}
	var checkpoint []string
	parts := map[string][]string{}
	first, last, named := int64(0), int64(-1), false
	for _, e := range entries { // which are in order of version
		match := logFile.FindStringSubmatch(e.Name())
		if match == nil {
			continue
		}
		last, _ = strconv.ParseInt(match[1], 10, 64)
		if named = named || match[4] != ""; match[2] == "" && match[4] == "" {
			key := match[1] + match[3]
			parts[key] = append(parts[key], filepath.Join(log, e.Name()))
			if count, _ := strconv.Atoi(match[3]); len(parts[key]) == max(1, count) {
				checkpoint, first = parts[key], last+1
			}
		}
	}
	if err := t.readCheckpoint(checkpoint); err != nil {
		return err
	}
	for version := first; version <= last; version++ {
		err := t.readCommit(filepath.Join(log, fmt.Sprintf("%020d.json", version)))
		if errors.Is(err, os.ErrNotExist) && named {
			return unfollowed("V2 checkpoints")
		} else if err != nil {
			return damaged(err)
		}
	}
	return nil
}

func (t *table) readCommit(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// A file that gets another deletion vector is removed and added in one commit, in any order.
	var added []*entry
	for lines := json.NewDecoder(file); ; {
		var a action
		if err := lines.Decode(&a); errors.Is(err, io.EOF) && lines.InputOffset() > 0 {
			t.add(added)
			return nil
		} else if err != nil {
			return fmt.Errorf("in %s: %w", filepath.Base(path), err)
		}
		switch {
		case a.Add != nil:
			added = append(added, a.Add)
		case a.Remove != nil:
			delete(t.files, a.Remove.name())
		case a.MetaData != nil:
			t.metadata = *a.MetaData
		case a.Protocol != nil:
			t.protocol = *a.Protocol
		}
	}
}

func (t *table) add(entries []*entry) {
	for _, e := range entries {
		t.files[e.name()] = e
	}
}

// name undoes the escapes of a path, which is a URI.
func (e *entry) name() string {
	if name, err := url.PathUnescape(e.Path); err == nil {
		return name
	}
	return e.Path
}
