package source

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"localsgd/internal/data/source/delta"
	"localsgd/internal/sys/fault"
)

// List gives the data files that a path stands for: itself, those of a Delta table, or all those in
// a directory and below it, in order of name and without those whose names start with . or _.
func List(path string) (names []string, err error) {
	files, err := list(path)
	for _, f := range files {
		names = append(names, f.Name)
	}
	return names, err
}

func list(path string) (files []File, err error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []File{{Name: path, Argument: path}}, nil //nolint:nilerr // opening the file reports it
	}
	if root, below := deltaRoot(path); below != "" {
		files, err = listDelta(root, below)
	} else {
		files, err = listDirectory(path)
	}
	if err == nil && len(files) == 0 {
		err = fault.Input("%s: the directory holds no data files (names that start with . or _ are skipped)", path)
	}
	for i := range files {
		files[i].Argument = path
	}
	return files, err
}

// deltaRoot finds the Delta table that a directory is a partition of, and the path from the one to the other.
func deltaRoot(dir string) (root, below string) {
	whole, _ := filepath.Abs(dir)
	for root = dir; strings.Contains(filepath.Base(whole), "="); whole = filepath.Dir(whole) {
		root, below = filepath.Join(root, ".."), filepath.Base(whole)+"/"+below
		if _, err := os.Stat(filepath.Join(root, delta.LogName)); err == nil {
			return root, below
		}
	}
	return "", ""
}

// unfollowedLogs are where other systems list which of a directory's files are its table.
var unfollowedLogs = map[string]string{
	"_spark_metadata": "the output of a Spark stream, whose _spark_metadata", ".hoodie": "a Hudi table, whose .hoodie",
	"metadata": "an Iceberg table, whose metadata",
}

func listDirectory(dir string) (files []File, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, Unreadable(dir, err)
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == delta.LogName }) {
		return listDelta(dir, "")
	}
	for _, e := range entries {
		if log := unfollowedLogs[e.Name()]; log != "" && (e.Name() != "metadata" || isIceberg(filepath.Join(dir, e.Name()))) {
			return nil, fault.Input("%s: this is %s says which files count, and cannot be read; write the table out as plain Parquet",
				dir, log)
		}
	}
	for _, e := range entries {
		name, inside := filepath.Join(dir, e.Name()), []File(nil)
		switch hidden := strings.HasPrefix(e.Name(), "_"); {
		case strings.HasPrefix(e.Name(), "."):
		case isDirectory(name, e) && (!hidden || strings.Contains(e.Name(), "=")):
			inside, err = listDirectory(name)
		case !hidden:
			inside = []File{{Name: name}}
		}
		if files = append(files, inside...); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func isDirectory(path string, e fs.DirEntry) bool {
	if e.Type()&fs.ModeSymlink == 0 {
		return e.IsDir()
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isIceberg(metadata string) bool {
	entries, _ := os.ReadDir(metadata)
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.Contains(e.Name(), ".metadata.json") })
}

func listDelta(root, below string) (files []File, err error) {
	parts, err := delta.Files(root)
	if err != nil {
		return nil, fault.Input("%s: %w", root, err)
	}
	for _, part := range parts {
		if strings.HasPrefix(part.Path, below) {
			files = append(files, File{Name: filepath.Join(root, part.Path), Logged: part.Columns})
		}
	}
	return files, nil
}
