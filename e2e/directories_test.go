package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// Each rank has a directory of its own here. It holds only the rank's share of the files, and rank 0's has dead links for the rest.
func TestOneRankListsADirectoryAndEachOpensOnlyItsShare(t *testing.T) {
	d := newWorkdir(t)
	const ranks, files = 3, 30
	for i := range files {
		name, owner := fmt.Sprintf("data/part-%02d.csv", i), i*ranks/files
		text := strings.ReplaceAll(tableOf(50, "no", "yes"), "Elm", fmt.Sprint("Elm", i%7))
		d.write(name, text)
		if d.write(fmt.Sprint(owner, "/", name), text); owner > 0 {
			d.check(os.Symlink("nowhere", d.path("0/"+name)))
		}
	}
	d.succeed(0, "train data --out whole"+fixedPlan)
	d.done(d.start(ranks, "cd $rank", "train data --out ../listed"+fixedPlan))
	d.near("listed", d.weights("whole"), 1e-12)
}
