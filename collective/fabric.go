package collective

import (
	"os"
	"path/filepath"
)

// skipFabricProbe saves the 0.2 s in which Open MPI looks for PSM and libfabric
// cards, where it can find none and need none: on one host without such a device.
// A choice of transport in the environment is left alone.
func skipFabricProbe() {
	size := os.Getenv("OMPI_COMM_WORLD_SIZE")
	if size == "" || size != os.Getenv("OMPI_COMM_WORLD_LOCAL_SIZE") || os.Getenv("OMPI_MCA_pml")+os.Getenv("OMPI_MCA_mtl") != "" {
		return
	}
	for _, pattern := range []string{"/sys/class/infiniband/*", "/sys/class/cxi/*", "/dev/kgni*"} {
		if devices, _ := filepath.Glob(pattern); len(devices) > 0 {
			return
		}
	}
	_ = os.Setenv("OMPI_MCA_mtl", "^psm,psm2,ofi") // a failure costs only the time
}
