package dataset

import (
	"errors"
	"io"

	"localsgd/collective"
	"localsgd/internal/fault"
)

// Stream passes the rows of the files to visit, in order and in constant memory,
// as a model with this schema sees them: features count from 0, and those that
// it lacks are left out. known says whether the row has a label that the schema
// has a target for. The notes tell the user what was found.
func Stream(paths []string, schema *Schema, visit func(row *Row, target float64, known bool)) (notes []string, err error) {
	l := &loader{comm: collective.Solo(), Options: Options{Threads: 1}}
	in, err := l.openInput(paths, schema)
	if err != nil {
		return nil, err
	}
	defer in.close()
	pieces := in.read(0, 1)
	defer pieces.close()

	conform := newConformer(schema, in.format)
	var rows, beyond int
	emit := func(row *Row) error {
		if err := conform.renumber(row); err != nil {
			return err
		}
		rows, beyond = rows+1, beyond+conform.trim(row)
		target, err := conform.target(row.Label)
		visit(row, target, row.HasLabel && err == nil)
		return nil
	}
	var memory scratch
	for lines := make([]int64, len(in.files)); ; {
		at, err := pieces.next(&memory, emit)
		if errors.Is(err, io.EOF) {
			break
		}
		if onLine, ok := errors.AsType[*lineError](err); ok {
			return nil, fault.Input("%s:%d: %w", in.files[at.File].Name, lines[at.File]+onLine.line, onLine.cause)
		} else if err != nil {
			return nil, unreadable(in.files[at.File].Name, err)
		}
		lines[at.File] += at.Lines
	}
	if rows == 0 {
		return nil, fault.Input("%s: there are no rows of data", in.name())
	}
	if beyond > 0 {
		l.note("%s: %d values belong to features that the training data lacks, and are ignored", in.name(), beyond)
	}
	return l.notes, nil
}
