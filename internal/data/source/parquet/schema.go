package parquet

import (
	"cmp"
	"encoding/base64"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"localsgd/internal/data/source/columnar"
	"localsgd/internal/data/source/raw"
)

// column is a leaf of the schema, or a list or map.
type column struct {
	Name string
	leaf int
	// Unread columns, such as lists, have only missing cells.
	Unread bool
	// defined is the definition level of a value that is not null.
	defined  uint32
	repeated bool
	valueType
}

// readSchema makes a column of each leaf, named as in address.town, and one of each list or map.
func (f *File) readSchema(elements []format.SchemaElement) error {
	const deepest = 32
	type group struct {
		column
		left int32
		// listed says that the group is a list or lies in one.
		listed bool
	}
	if len(elements) == 0 || len(elements) > maxColumns {
		return damaged("its schema has %d parts", len(elements))
	}
	open := []group{{left: elements[0].NumChildren.V}}
	for i, e := range elements[1:] {
		for len(open) > 0 && open[len(open)-1].left <= 0 {
			open = open[:len(open)-1]
		}
		if len(open) == 0 || len(open) > deepest {
			return damaged("its schema is no tree")
		}
		open[len(open)-1].left--
		parent := open[len(open)-1]
		g := group{parent.column, e.NumChildren.V, parent.listed || isList(&e) || isSparkVector(elements[1+i:])}
		if len(open) > 1 {
			g.Name += "."
		}
		g.Name, g.leaf, g.repeated = g.Name+e.Name, len(f.leaves), g.repeated || e.RepetitionType.V == format.Repeated
		if e.RepetitionType.V != format.Required {
			g.defined++
		}
		isLeaf := g.left <= 0 && e.Type.Valid
		if isLeaf {
			t, known := typeOf(&e)
			g.valueType, g.Unread = t, !known
			f.leaves = append(f.leaves, g.column)
		} else {
			open = append(open, g)
		}
		if g.listed && !parent.listed || isLeaf && !g.listed {
			g.Unread = g.Unread || g.listed
			f.columns = append(f.columns, g.column)
		}
	}
	return nil
}

// arrange follows what Arrow and pandas have noted in the footer.
func (f *File) arrange(notes []format.KeyValue, hints raw.Hints) (err error) {
	fields, pandas := map[string]*arrow.Field{}, ""
	for _, note := range notes {
		switch note.Key {
		case "pandas":
			pandas = note.Value
		case "ARROW:schema":
			message, _ := base64.StdEncoding.DecodeString(note.Value) // if it is damaged, so is the schema
			schema, err := columnar.ReadSchema(message)
			if err != nil {
				return damaged("in the Arrow schema that gives its columns' units: %v", err)
			}
			columnar.Leaves(schema.Fields(), "", nil, func(name string, _ []int, field *arrow.Field) { fields[name] = field })
		}
	}
	listed := make([]columnar.Column, len(f.columns))
	for k, c := range f.columns {
		if c.leaf >= len(f.leaves) {
			return damaged("the column %q has no values", c.Name)
		}
		listed[k] = columnar.Column{Name: c.Name, Unread: c.Unread, Categorical: columnar.IsCategorical(fields[c.Name]), Type: c.Type}
		if field := fields[c.Name]; field != nil && c.physical == format.Int64 && c.Meaning == columnar.AsStored {
			err = cmp.Or(err, f.TakeUnit(&listed[k], field, hints))
		}
		f.columns[k].Type = listed[k].Type
	}
	if err != nil {
		return err
	}
	order, err := f.Arrange(listed, pandas, hints)
	stored := f.columns
	f.columns = nil
	for _, k := range order {
		f.columns = append(f.columns, stored[k])
	}
	return err
}
