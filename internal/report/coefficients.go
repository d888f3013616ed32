package report

import (
	"fmt"
	"strings"

	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
	"localsgd/internal/scoring/inference"
)

// CoefficientTable lays out coefficients.csv, folded if it is long.
func CoefficientTable(about *inference.Summary, coefficients []inference.Coefficient) *Table {
	table := &Table{
		Header: []string{"feature", "coef", "std error", "z", "p", "95% from", "to"},
		Folded: len(coefficients) > longTable, Title: format.Counted(len(coefficients), "coefficient"),
	}
	for _, c := range coefficients {
		name, p := c.Feature, format.Number(c.P, 2)
		if c.Class != "" {
			name = c.Class + ": " + name
		}
		if c.P < 1e-16 {
			p = "<1e-16"
		}
		table.Add(name, format.Number(c.Coef, 5), format.Number(c.StdError, 4),
			format.Number(c.Z, 3), p, format.Number(c.Low, 4), format.Number(c.High, 4))
	}
	var notes []string
	if len(about.References) > 0 {
		notes = append(notes, "Levels are measured from "+strings.Join(about.References, ", ")+".")
	}
	if about.ReferenceClass != "" {
		notes = append(notes, "Each class is measured against "+about.ReferenceClass+".")
	}
	if about.Dispersion != nil {
		notes = append(notes, fmt.Sprintf("The dispersion is estimated as %s, on %s of freedom.",
			format.Number(*about.Dispersion, 5), format.Counted(about.Freedom, "degree")))
	}
	if about.Covariance == inference.Quasi {
		notes = append(notes, "The loss assumes 1, and the errors are corrected for that.")
	}
	if about.Covariance == inference.Robust {
		notes = append(notes, "The errors are sandwich estimates, which assume nothing of the labels' variance.")
	}
	if about.Covariance == inference.Cluster {
		notes = append(notes, fmt.Sprintf("The errors allow for any dependence within each of %s.", format.Counted(about.Clusters, "cluster")))
	}
	if about.Distribution == "t" {
		notes = append(notes, "p and the interval follow Student's t.")
	}
	if about.Covariance == inference.Sandwich {
		notes = append(notes, "This loss is no likelihood, so the errors are sandwich estimates.")
	}
	table.Note = strings.Join(notes, " ")
	return table
}

func (p *Page) addCoefficients(dir string, about *inference.Summary) {
	if about == nil {
		return
	}
	section := p.Add("Coefficients")
	for _, warning := range about.Warnings {
		section.Add(Caution(warning + "."))
	}
	if coefficients, err := rundir.ReadCoefficients(dir); err != nil {
		section.Add(Caution("There is no table: " + err.Error()))
	} else {
		section.Add(CoefficientTable(about, coefficients))
	}
}
