package modelfile

// StdErrors are those of a model that was trained with --std-errors. No prediction reads them.
type StdErrors struct {
	// Covariance says how they were found, and Clusters counts those that it allowed for.
	Covariance string `json:"covariance"`
	Clusters   int64  `json:"clusters,omitempty"`
	// Terms are the rows of coefficients.csv that have an error.
	Terms []Term `json:"terms"`
}

// Term is a coefficient in the user's units, and its standard error.
type Term struct {
	Feature  string  `json:"feature"`
	Class    string  `json:"class,omitempty"`
	Coef     float64 `json:"coef"`
	StdError float64 `json:"std_error"`
}
