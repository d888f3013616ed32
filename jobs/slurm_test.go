package jobs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		runs        map[int]int
		pack, limit int
		// want has P:tasks for each array.
		want string
	}{
		{map[int]int{4: 3, 1: 2}, 0, 1001, "1:2 4:3"},
		{map[int]int{2: 7}, 1, 3, "2:3 2:3 2:1"},
		{map[int]int{2: 7}, 3, 2, "2:2 2:1"},
		{map[int]int{2: 51}, 0, 1001, "2:26"},
		{map[int]int{1: 6000}, 10, 1001, "1:500 1:100"},
	} {
		var runs, dealt []*entry
		for workers, n := range c.runs {
			for range n {
				runs = append(runs, &entry{Workers: workers})
			}
		}
		var shapes []string
		for _, a := range split(runs, c.pack, c.limit) {
			shapes = append(shapes, fmt.Sprintf("%d:%d", a.workers, len(a.tasks)))
			dealt = append(dealt, slices.Concat(a.tasks...)...)
		}
		slices.SortStableFunc(runs, func(a, b *entry) int { return a.Workers - b.Workers })
		if got := strings.Join(shapes, " "); got != c.want || !slices.Equal(dealt, runs) {
			t.Errorf("%+v: got %s, with %d of %d runs", c, got, len(dealt), len(runs))
		}
	}
}

func TestArrayLimit(t *testing.T) {
	for config, want := range map[string]int{
		"":                                 1001,
		"MaxArraySize            = 4001\n": 4001,
		"MaxArraySize = 0\n":               0,
		"MaxArraySize = 100001\nSchedulerParameters = bf_continue,max_array_tasks=500,defer\n": 500,
	} {
		if got := arrayLimit(config); got != want {
			t.Errorf("%q: %d, not %d", config, got, want)
		}
	}
}
