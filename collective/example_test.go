package collective_test

import (
	"fmt"
	"log"

	"localsgd/collective"
)

// Each rank sums its share of a series. The answer is the same under
// "mpirun -n 4" as in one process without MPI.
func Example() {
	comm, err := collective.Open(collective.Auto)
	if err != nil {
		log.Fatal(err)
	}
	defer comm.Close()

	sum := []float64{0}
	for k := 1 + comm.Rank(); k <= 100; k += comm.Size() {
		sum[0] += float64(k)
	}
	comm.Allreduce(sum, collective.Sum)
	if comm.Rank() == 0 {
		fmt.Println(sum[0])
	}
	// Output: 5050
}
