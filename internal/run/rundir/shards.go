package rundir

// Shard describes one worker's rows. One of the two pointers is set.
type Shard struct {
	Rows int `json:"rows"`
	*Classes
	*Quantities
}

// Classes is the balance of a shard's classes.
type Classes struct {
	// Top is the commonest, and TopShare its share of the rows.
	Top      string  `json:"top_class"`
	TopShare float64 `json:"top_share"`
	// Skew is the total variation distance from the classes of all rows: 0 for the same mix, and near 1 for none in common.
	Skew float64 `json:"skew"`
}

// Quantities are the labels of a shard in a regression.
type Quantities struct {
	Low  float64 `json:"lowest_label"`
	Mean float64 `json:"mean_label"`
	High float64 `json:"highest_label"`
}
