package scenarios

import (
	"embed"
	"slices"
	"sync"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

//go:embed builtin/*.yaml
var builtinFiles embed.FS

// topics groups the built-in scenarios. Topics and their scenarios are ordered by increasing complexity.
var topics = []struct {
	title string
	names []string
}{
	{"Backoff and jitter", []string{"shop", "recovery", "contention", "midnight-cron"}},
	{"Storms that outlast their cause", []string{"metastable", "cancellation", "cold-cache", "let-traffic-back"}},
	{"Defences in the client", []string{"budget", "breaker", "adaptive-throttle", "hedging"}},
	{"Rate limits and quotas", []string{"retry-after", "rate-limited-batch", "minute-quota"}},
	{"Calls, pools and queues", []string{"double-charge", "layers", "fan-out", "pool-timeout", "visibility-timeout"}},
	{"Replicas and load balancers", []string{"bad-replica", "rolling-deploy", "lost-zone", "black-hole", "ejection-cascade", "probe-cascade"}},
}

// Builtin is a scenario embedded in the binary.
type Builtin struct {
	Name        string `json:"name"`
	Topic       string `json:"topic"`
	Description string `json:"description"`
	YAML        string `json:"-"` // the source text, including comments
}

// Builtins returns the built-in scenarios, grouped by Topic, in order of increasing complexity.
func Builtins() []Builtin { return slices.Clone(loadBuiltins()) }

var loadBuiltins = sync.OnceValue(func() (all []Builtin) {
	for _, topic := range topics {
		for _, name := range topic.names {
			_, data, _ := readBuiltinFile(name) // For a missing file, data is nil and parseTree returns an error.
			tree, err := parseTree(data)
			if err != nil {
				panic(input.WrapWithFile(name, err))
			}
			all = append(all, Builtin{name, topic.title, schema.NewRootLocation(tree).Get("description").Text(), string(data)})
		}
	}
	return all
})

func listBuiltinNames() (names []string) {
	for _, topic := range topics {
		names = append(names, topic.names...)
	}
	return names
}

// readBuiltinFile returns the canonical name and source of the built-in scenario that matches name, case-insensitively.
func readBuiltinFile(name string) (canonical string, data []byte, ok bool) {
	names := listBuiltinNames()
	i := input.FindIndex(names, name)
	if i < 0 {
		return "", nil, false
	}
	data, err := builtinFiles.ReadFile("builtin/" + names[i] + ".yaml")
	return names[i], data, err == nil
}
