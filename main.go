// Command localsgd trains linear models with Local SGD under MPI, and measures
// what communication costs and buys.
package main

import (
	"os"

	"localsgd/internal/cli"
	_ "localsgd/internal/sys/startup"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
