package onnx

import "strconv"

// graph collects nodes. Each method that adds a value returns its name.
type graph struct {
	fields message
	// taken has every name, and from the start those of the inputs, which are the user's.
	taken   map[string]bool
	hasText bool
}

// unique is the name, with as many underscores after it as make it new.
func (g *graph) unique(name string) string {
	for g.taken[name] {
		name += "_"
	}
	g.taken[name] = true
	return name
}

func (g *graph) numbered(kind string) string { return g.unique(kind + strconv.Itoa(len(g.taken))) }

func (g *graph) input(name string, of elementType, width int, doc string) string {
	g.fields = g.fields.nested(inputField, valueInfo(name, of, doc, width))
	g.hasText = g.hasText || of == stringType
	return name
}

func (g *graph) output(name, value string, of elementType, doc string, widths ...int) {
	name = g.named(name, "Identity", value)
	g.fields = g.fields.nested(outputField, valueInfo(name, of, doc, widths...))
}

func (g *graph) constant(t tensor) string {
	name := g.numbered("constant")
	g.fields = g.fields.nested(initializerField, initializer(name, t))
	return name
}

func (g *graph) double(value float64) string { return g.constant(doubles([]float64{value})) }
func (g *graph) integer(value int) string    { return g.constant(int64s([]int{value})) }

func (g *graph) add(domain, operator, output string, inputs []string, attributes []attribute) string {
	g.fields = g.fields.nested(nodeField, node(domain, operator, inputs, output, attributes))
	return output
}

func (g *graph) op(operator string, inputs ...string) string { return g.opWith(operator, inputs) }

func (g *graph) opWith(operator string, inputs []string, attributes ...attribute) string {
	return g.add("", operator, g.numbered(operator), inputs, attributes)
}

// named is op for a node whose name a user will see.
func (g *graph) named(name, operator string, inputs ...string) string {
	return g.add("", operator, g.unique(name), inputs, nil)
}

func (g *graph) cast(value string, to elementType) string {
	return g.opWith("Cast", []string{value}, intAttribute("to", int(to)))
}

// join puts columns side by side.
func (g *graph) join(columns ...string) string {
	return g.opWith("Concat", columns, intAttribute("axis", 1))
}

func (g *graph) matches(text, pattern string) string {
	return g.opWith("RegexFullMatch", []string{text}, textAttribute("pattern", pattern))
}

// lookUp gives the value of each key, and 0 for any other.
func (g *graph) lookUp(input string, keys attribute, values []int) string {
	attributes := []attribute{keys, intsAttribute("values_int64s", values), intAttribute("default_int64", 0)}
	return g.add(mlDomain, "LabelEncoder", g.numbered("LabelEncoder"), []string{input}, attributes)
}
