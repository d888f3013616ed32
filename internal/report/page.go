// Package report turns run records into tables and plots.
//
// A [Page] is sections of text, tables and figures. It is saved as one
// self-contained HTML file with its figures beside it as SVG, PDF and CSV, and printed
// on a terminal without them. All text in a page is plain, never markup.
package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"localsgd/internal/sys/store"
)

// The names that [Page.Save] writes.
const (
	PageFile = "report.html"
	PlotsDir = "plots"
)

// Page is a whole report.
type Page struct {
	Title, Subtitle string
	Sections        []*Section
}

// Section is a heading and what stands under it.
type Section struct {
	Title  string
	Blocks []Block
}

// A Block is a [Paragraph], [Finding], [Caution], [Code], [*Table], [*Chart],
// [*HeatMap] or [*Bars]. Figures that follow one another share rows where the
// window is wide enough.
type Block interface{ kind() string }

type (
	// Paragraph explains. It is left out on the terminal.
	Paragraph string
	// Finding is a conclusion, set off from the rest.
	Finding string
	// Caution says how far the figures near it can be trusted.
	Caution string
	// Code is a command or a formula. It is left out on the terminal.
	Code string
)

func (Paragraph) kind() string { return "paragraph" }
func (Finding) kind() string   { return "finding" }
func (Caution) kind() string   { return "caution" }
func (Code) kind() string      { return "code" }

// Add appends a section, which may be added to later. An empty one is not shown.
func (p *Page) Add(title string, blocks ...Block) *Section {
	section := &Section{title, blocks}
	p.Sections = append(p.Sections, section)
	return section
}

// Add appends blocks.
func (s *Section) Add(blocks ...Block) { s.Blocks = append(s.Blocks, blocks...) }

// Print writes the findings, cautions and tables for a terminal.
func (p *Page) Print(w io.Writer) {
	fmt.Fprintln(w, printable(p.Title))
	for _, section := range p.Sections {
		var parts []string
		for _, block := range section.Blocks {
			switch block := block.(type) {
			case Finding:
				parts = append(parts, wrap(printable(string(block))))
			case Caution:
				parts = append(parts, wrap("Caution: "+printable(string(block))))
			case *Table:
				if !block.Folded {
					parts = append(parts, block.String())
				}
			}
		}
		if len(parts) > 0 {
			fmt.Fprintf(w, "\n== %s\n%s", printable(section.Title), strings.Join(parts, "\n"))
		}
	}
}

//go:embed page.html
var pageSource string

// shown is a block, or a run of figures, as the template wants it.
type shown struct {
	Kind    string
	Block   Block
	Figures []shownFigure
}

type shownFigure struct {
	SVG     template.HTML
	Caption string
}

type shownSection struct {
	Title  string
	Blocks []shown
}

// Save writes dir/report.html, and each figure as NAME.svg, NAME.pdf and NAME.csv in dir/plots,
// in place of those of the page that was there.
func (p *Page) Save(dir string) error {
	var sections []shownSection
	files := map[string]plotFiles{}
	for _, section := range p.Sections {
		if len(section.Blocks) > 0 {
			sections = append(sections, shownSection{section.Title, show(section.Blocks, files)})
		}
	}
	if err := removeOldPlots(dir, files); err != nil {
		return err
	}
	for stem, plot := range files {
		if err := plot.save(filepath.Join(dir, PlotsDir, stem)); err != nil {
			return err
		}
	}
	layout := template.Must(template.New(PageFile).Parse(pageSource))
	return store.WriteFile(filepath.Join(dir, PageFile), func(w io.Writer) error {
		return layout.Execute(w, map[string]any{"Title": p.Title, "Subtitle": p.Subtitle, "Sections": sections})
	})
}

// show draws the figures among blocks, and adds them to files under unused names.
func show(blocks []Block, files map[string]plotFiles) (list []shown) {
	for _, block := range blocks {
		drawable, isFigure := block.(figure)
		if !isFigure {
			list = append(list, shown{Kind: block.kind(), Block: block})
			continue
		}
		if len(list) == 0 || list[len(list)-1].Figures == nil {
			list = append(list, shown{Kind: block.kind()})
		}
		name, caption, drawn := drawable.render()
		stem, svg := fileStem(name), drawn.asSVG()
		for n := 2; files[stem].svg != ""; n++ {
			stem = fmt.Sprintf("%s-%d", fileStem(name), n)
		}
		files[stem] = plotFiles{drawn, svg, drawable.numbers()}
		last := &list[len(list)-1]
		// The canvas has escaped all the text in the drawing.
		last.Figures = append(last.Figures, shownFigure{template.HTML(svg), caption})
	}
	return list
}

// fileStem makes a safe file name of any text.
func fileStem(name string) string {
	const longest = 100
	stem := regexp.MustCompile(`[^a-z0-9.]+`).ReplaceAllString(strings.ToLower(name), "-")
	stem = strings.Trim(stem[:min(len(stem), longest)], "-.")
	if stem == "" {
		return "figure"
	}
	return stem
}
