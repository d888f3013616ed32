package settings

import "localsgd/internal/sys/fault"

// checkStdErrors refuses what would make them wrong.
func (v *Values) checkStdErrors() error {
	switch {
	case !v.StdErrors && v.Given("covariance"):
		return fault.Input("--covariance needs --std-errors")
	case !v.StdErrors:
		return nil
	case v.Covariance == "cluster" && v.Group == "":
		return fault.Input("--covariance cluster needs --group, the column that names each row's cluster")
	case v.Rounds > 0:
		return fault.Input("--std-errors finishes the fit, which --rounds would cut short; leave out one")
	case v.ClassWeight == "balanced":
		return fault.Input("--std-errors counts a weight as so many rows, and those of --class-weight balanced are not; " +
			"leave it out, and move the decision with predict --threshold")
	}
	for _, penalty := range []string{"l1", "anchor", "monotone", "bounds"} {
		if v.Given(penalty) && v.Text(penalty) != "0" {
			return fault.Input("--std-errors has no valid formula under --%s; leave out one", penalty)
		}
	}
	return nil
}
