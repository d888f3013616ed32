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
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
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

// A Block is a [Paragraph], [Finding], [Caution], [Code], [*Table] or [plot.Figure].
// Figures that follow one another share rows where the window is wide enough.
type Block interface{ Kind() string }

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

// Kind is the class in the page.
func (Paragraph) Kind() string { return "paragraph" }

// Kind is the class in the page.
func (Finding) Kind() string { return "finding" }

// Kind is the class in the page.
func (Caution) Kind() string { return "caution" }

// Kind is the class in the page.
func (Code) Kind() string { return "code" }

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
	fmt.Fprintln(w, format.Printable(p.Title))
	for _, section := range p.Sections {
		var parts []string
		for _, block := range section.Blocks {
			switch block := block.(type) {
			case Finding:
				parts = append(parts, wrap(format.Printable(string(block))))
			case Caution:
				parts = append(parts, wrap("Caution: "+format.Printable(string(block))))
			case *Table:
				if !block.Folded {
					parts = append(parts, block.String())
				}
			}
		}
		if len(parts) > 0 {
			fmt.Fprintf(w, "\n== %s\n%s", format.Printable(section.Title), strings.Join(parts, "\n"))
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
func (p *Page) Save(dir string) error { return p.SaveWith(store.Output{}, dir) }

// SaveWith is [Page.Save] through an output, together with some other files.
func (p *Page) SaveWith(output store.Output, dir string, others ...store.File) error {
	var sections []shownSection
	files := map[string]plot.Files{}
	for _, section := range p.Sections {
		if len(section.Blocks) > 0 {
			sections = append(sections, shownSection{section.Title, show(section.Blocks, files)})
		}
	}
	layout := template.Must(template.New(PageFile).Parse(pageSource))
	// The page comes first, since the plots beside it count as ours.
	all := append(slices.Clone(others), store.File{Name: PageFile, Write: func(w io.Writer) error {
		return layout.Execute(w, map[string]any{"Title": p.Title, "Subtitle": p.Subtitle, "Sections": sections})
	}})
	for stem, figure := range files {
		all = append(all, figure.Named(filepath.Join(PlotsDir, stem))...)
	}
	stale := oldPlots(dir, files)
	err := Owning(output, dir).WriteAll(dir, all...)
	for _, path := range stale {
		if err == nil {
			err = output.Remove(path)
		}
	}
	return err
}

// pageStart is how the pages of all releases begin.
const pageStart = `<!DOCTYPE html>
<html lang="en-GB">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`

// Owning lets an output replace the report in a directory, if that is one of ours, and its plots.
func Owning(output store.Output, dir string) store.Output {
	page, owns := filepath.Join(dir, PageFile), output.Owns
	isOurs := func() bool {
		text, _ := os.ReadFile(page)
		return strings.HasPrefix(string(text), pageStart)
	}
	wasOurs := isOurs()
	output.Owns = func(path string) bool {
		if path = filepath.Clean(path); path == page || filepath.Dir(path) == filepath.Join(dir, PlotsDir) {
			return wasOurs || isOurs() // another task may have written it since
		}
		return owns != nil && owns(path)
	}
	return output
}

// show draws the figures among blocks, and adds them to files under unused names.
func show(blocks []Block, files map[string]plot.Files) (list []shown) {
	for _, block := range blocks {
		drawable, isFigure := block.(plot.Figure)
		if !isFigure {
			list = append(list, shown{Kind: block.Kind(), Block: block})
			continue
		}
		if len(list) == 0 || list[len(list)-1].Figures == nil {
			list = append(list, shown{Kind: block.Kind()})
		}
		drawn := plot.Render(drawable)
		stem := fileStem(drawn.Name)
		for n := 2; files[stem].SVG != ""; n++ {
			stem = fmt.Sprintf("%s-%d", fileStem(drawn.Name), n)
		}
		files[stem] = drawn
		last := &list[len(list)-1]
		// The canvas has escaped all the text in the drawing.
		last.Figures = append(last.Figures, shownFigure{template.HTML(drawn.SVG), drawn.Caption})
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

// oldPlots lists the figures of the page in dir that the next one lacks. It leaves
// all that may be the user's: a drawing that is not in that page, or of which there is a copy.
func oldPlots(dir string, next map[string]plot.Files) (paths []string) {
	old, _ := os.ReadFile(filepath.Join(dir, PageFile)) // there may be none
	entries, _ := os.ReadDir(filepath.Join(dir, PlotsDir))
	page, stems := string(old), map[string][]string{}
	for _, entry := range entries {
		if stem, isSVG := strings.CutSuffix(entry.Name(), ".svg"); isSVG {
			svg, _ := os.ReadFile(filepath.Join(dir, PlotsDir, entry.Name())) // what cannot be read stays
			stems[string(svg)] = append(stems[string(svg)], stem)
		}
	}
	for svg, names := range stems {
		if _, kept := next[names[0]]; kept || len(names) > 1 || !strings.HasPrefix(svg, "<svg") || !strings.Contains(page, svg) {
			continue
		}
		for _, extension := range []string{".pdf", ".csv", ".svg"} {
			paths = append(paths, filepath.Join(dir, PlotsDir, names[0]+extension))
		}
	}
	return paths
}
