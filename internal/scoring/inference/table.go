package inference

import (
	"encoding/csv"
	"io"
	"math"
	"strconv"

	"gonum.org/v1/gonum/stat/distuv"

	"localsgd/internal/sys/store"
)

// Coefficient is a row of coefficients.csv. A number that is not known is NaN.
type Coefficient struct {
	Feature, Class string
	Coef, StdError float64
	// P is two-sided, and the interval from Low to High holds 95%.
	Z, P, Low, High float64
}

// Header names the columns of coefficients.csv. Only a softmax model has the last.
var Header = []string{"feature", "coef", "std_error", "z", "p", "low", "high", "class"}

// Numbers lists the row's in the order of the [Header].
func (c *Coefficient) Numbers() []*float64 {
	return []*float64{&c.Coef, &c.StdError, &c.Z, &c.P, &c.Low, &c.High}
}

// tabulate takes nil variances if there are none.
func (a *analysis) tabulate(model, variances []float64) {
	var distribution interface {
		CDF(x float64) float64
		Quantile(p float64) float64
	} = distuv.UnitNormal
	if a.Distribution == "t" && a.Covariance == Cluster {
		distribution = distuv.StudentsT{Sigma: 1, Nu: float64(a.Clusters - 1)}
	} else if a.Distribution == "t" {
		distribution = distuv.StudentsT{Sigma: 1, Nu: a.Freedom}
	}
	reach, unbounded := distribution.Quantile(0.975), map[string]bool{}
	if a.withoutEstimate = map[int]bool{}; variances != nil {
		a.Margins = a.margins(reach)
	}
	for i, t := range a.terms {
		c := Coefficient{Feature: t.name, Class: t.class, StdError: math.NaN(), P: math.NaN()}
		for _, s := range t.form {
			c.Coef += s.factor * model[a.place(s.unknown)]
		}
		switch {
		case variances == nil || a.L2 == 0 && a.dependent[t.feature]:
		case !math.IsInf(variances[i], 1):
			c.StdError = math.Sqrt(max(0, variances[i]))
		case !unbounded[t.name]:
			a.Unbounded, unbounded[t.name] = append(a.Unbounded, t.name), true
		}
		a.withoutEstimate[t.feature] = a.withoutEstimate[t.feature] || math.IsNaN(c.StdError)
		c.Z, c.Low, c.High = c.Coef/c.StdError, c.Coef-reach*c.StdError, c.Coef+reach*c.StdError
		if !math.IsNaN(c.Z) {
			c.P = 2 * distribution.CDF(-math.Abs(c.Z))
		}
		a.Coefficients = append(a.Coefficients, c)
	}
}

// WriteCSV writes coefficients.csv.
func (r *Result) WriteCSV(w io.Writer) error {
	columns := len(Header)
	if r.ReferenceClass == "" {
		columns--
	}
	lines := [][]string{Header[:columns]}
	for _, c := range r.Coefficients {
		cells := []string{store.Cell(c.Feature)}
		for _, number := range c.Numbers() {
			cell := ""
			if !math.IsNaN(*number) {
				cell = strconv.FormatFloat(*number, 'g', -1, 64)
			}
			cells = append(cells, cell)
		}
		lines = append(lines, append(cells, store.Cell(c.Class))[:columns])
	}
	return csv.NewWriter(w).WriteAll(lines)
}
