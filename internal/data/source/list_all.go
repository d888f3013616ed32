package source

// ListAll gives the files that some paths stand for. It passes over errors, which reading reports.
func ListAll(paths []string) (all []string) {
	for _, path := range paths {
		names, _ := List(path)
		all = append(all, names...)
	}
	return all
}
