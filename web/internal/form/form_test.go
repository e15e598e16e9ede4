package form

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/retrystorm/scenarios"
)

var attachedFiles = map[string]string{
	"load.csv":  "Time,requests/s\n2026-03-01 10:00:00,5\n2026-03-01 10:00:10,9\n2026-03-01 10:00:20,7\n",
	"times.csv": "latency_ms\n" + strings.Repeat("8\n9\n11\n14\n30\n", 40),
}

func newDocument(text string) Document {
	readFile := func(name string) ([]byte, error) {
		if data, ok := attachedFiles[name]; ok {
			return []byte(data), nil
		}
		return nil, fmt.Errorf("file %q is not in attachedFiles", name)
	}
	return Document{Text: []byte(text), Files: []string{"load.csv", "times.csv"}, Parse: func(text []byte) (*scenarios.Scenario, error) {
		return scenarios.Parse("test", text, scenarios.Options{ReadFile: readFile})
	}}
}

// mustApplyEdits applies edits to d, asserts that the scenario is valid after each, and returns the document and its root control.
func mustApplyEdits(t *testing.T, d Document, edits ...Edit) (Document, *Control) {
	t.Helper()
	var err error
	for _, e := range edits {
		if d, err = ApplyEdit(d, e); err == nil {
			_, err = d.Parse(d.Text)
		}
		if err != nil {
			t.Fatalf("%+v: %v\n%s", e, err, d.Text)
		}
	}
	_, root, err := d.buildControls()
	if err != nil {
		t.Fatal(err)
	}
	return d, root
}

func marshalResolvedScenario(t *testing.T, d Document) []byte {
	t.Helper()
	sc, err := d.Parse(d.Text)
	if err != nil {
		t.Fatal(err)
	}
	data, _ := sc.MarshalJSON()
	return data
}

// The edits of each case must resolve to the same scenario as its expected text.
func TestEditsProduceExpectedScenario(t *testing.T) {
	t.Parallel()
	const (
		service = "service: {time: 10ms}"
		budget  = "policy: {budget: {kind: tokens, size: 10}}"
		twoDeps = "dependencies: {db: {time: 1ms}, cache: {time: 1ms}}"
	)
	for name, c := range map[string]struct {
		text     string
		edits    []Edit
		expected string
	}{
		"clearing a value restores the inherited value": {
			service + ", policy: {timeout: 1s}, strategies: {a: {}}",
			[]Edit{{Set, "strategies.a.timeout", "5s"}, {Set, "strategies.a.timeout", ""}},
			service + ", policy: {timeout: 1s}, strategies: {a: {}}",
		},
		"clearing a value in a strategy list restores the preset value": {
			service + ", strategies: [constant, aws-sdk-go]",
			[]Edit{{Set, "strategies.aws-sdk-go.attempts", "9"}, {Set, "strategies.aws-sdk-go.attempts", " "}},
			service + ", strategies: [constant, aws-sdk-go]",
		},
		"clearing an explicit null restores the inherited value": {
			service + ", policy: {timeout: 1s}, strategies: {a: {timeout: null}}",
			[]Edit{{Set, "strategies.a.timeout", ""}},
			service + ", policy: {timeout: 1s}, strategies: {a: {}}",
		},
		"clearing a value in an inherited block restores the inherited value": {
			service + ", " + budget + ", strategies: {a: {}}",
			[]Edit{{Set, "strategies.a.budget.size", "99"}, {Set, "strategies.a.budget.size", ""}},
			service + ", " + budget + ", strategies: {a: {}}",
		},
		"an inherited block is removed from one strategy": {
			service + ", " + budget + ", strategies: {a: {budget: {kind: sliding, ratio: 1}}, b: {}}",
			[]Edit{{Remove, "strategies.a.budget", ""}},
			service + ", strategies: {a: {}, b: {budget: {kind: tokens, size: 10}}}",
		},
		"switching distribution preserves the mean": {
			"service: {time: {dist: lognormal, mean: 40ms, sd: 90ms}}",
			[]Edit{{Switch, "service.time", "pareto"}, {Switch, "service.time", "uniform"}, {Switch, "service.time", "exponential"}, {Switch, "service.time", fixed}},
			"service: {time: 40ms}",
		},
		"switching from percentiles without p50 uses the first percentile": {
			"service: {time: {p90: 200ms, p99: 900ms}}",
			[]Edit{{Switch, "service.time", fixed}},
			"service: {time: 200ms}",
		},
		"switching rate limit variant preserves the rate": {
			"service: {time: 1ms, rate_limit: {quota: 600, per: 1m}}",
			[]Edit{{Switch, "service.rate_limit", tokenBucket}},
			"service: {time: 1ms, rate_limit: {rate: 10, burst: 600}}",
		},
		"switching arrival deletes inapplicable set paths": {
			service + ", strategies: {a: {set: {clients.spread: 1s, clients.count: 2}}}",
			[]Edit{{Switch, "clients.arrival", "poisson"}},
			service + ", clients: {arrival: poisson, rate: 100}, strategies: {a: {set: {clients.count: 2}}}",
		},
		"removing a list item reindexes set paths": {
			"service: {time: 1ms, incidents: [{for: 1s, refuse: 1}, {for: 2s, refuse: 1}]}, strategies: {a: {set: {service.incidents.0.for: 5s, service.incidents.1.for: 6s}}}",
			[]Edit{{Remove, "service.incidents.0", ""}},
			"service: {time: 1ms, incidents: [{for: 2s, refuse: 1}]}, strategies: {a: {set: {service.incidents.0.for: 6s}}}",
		},
		"renaming a strategy preserves its index, expectations and implied values": {
			service + ", strategies: {constant: {base: 1s}, b: {}}, expect: {constant: [attempts > 0]}",
			[]Edit{{Rename, "strategies.constant", "v1.2"}},
			service + ", strategies: {v1.2: {backoff: constant, base: 1s}, b: {}}, expect: {v1.2: [attempts > 0]}",
		},
		"a strategy in a list is renamed": {
			service + ", strategies: [linear, none]",
			[]Edit{{Rename, "strategies.linear", "42"}},
			service + ", strategies: {'42': linear, none: none}",
		},
		"renaming a dependency updates calls, set paths and expectations": {
			"service: {time: 1ms, calls: [{to: db}, {to: cache}]}, " + twoDeps + ", changes: [{at: 1s, flush: db}]," +
				"strategies: {a: {set: {dependencies.db.workers: 2}}}, expect: {a: [services.db.load_per_request > 0]}",
			[]Edit{{Rename, "dependencies.db", "pg"}},
			"service: {time: 1ms, calls: [{to: pg}, {to: cache}]}, dependencies: {pg: {time: 1ms}, cache: {time: 1ms}}, changes: [{at: 1s, flush: pg}]," +
				"strategies: {a: {set: {dependencies.pg.workers: 2}}}, expect: {a: [services.pg.load_per_request > 0]}",
		},
		"removing a dependency deletes calls, set paths and expectations": {
			"service: {time: 1ms, calls: [{to: db}, {to: cache}]}, " + twoDeps + ", changes: [{at: 1s, flush: db}]," +
				"strategies: {a: {set: {dependencies.db.workers: 2, service.calls.1.optional: true}}}, expect: {a: [services.db.load_per_request > 0]}",
			[]Edit{{Remove, "dependencies.db", ""}},
			"service: {time: 1ms, calls: [{to: cache}]}, dependencies: {cache: {time: 1ms}}, strategies: {a: {set: {service.calls.0.optional: true}}}",
		},
		"a new set entry is initialized to the current value": {
			"service: {time: 1ms, workers: 7}, strategies: {a: {}}",
			[]Edit{{Add, "strategies.a.set", "service.workers"}, {Add, "strategies.a.set", "service.queue"}, {Remove, "strategies.a.set.service.queue", ""}},
			"service: {time: 1ms, workers: 7}, strategies: {a: {set: {service.workers: 7}}}",
		},
		"free text is quoted": {
			service,
			[]Edit{{Set, "description", "note: [a] # b"}},
			service + `, description: "note: [a] # b"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := mustApplyEdits(t, newDocument("{"+c.text+"}"), c.edits...)
			if !bytes.Equal(marshalResolvedScenario(t, got), marshalResolvedScenario(t, newDocument("{"+c.expected+"}"))) {
				t.Errorf("got %s, expected {%s}", got.Text, c.expected)
			}
		})
	}
}

func TestRemoveAndRenamePreserveComments(t *testing.T) {
	const text = "# top\nservice:\n  time: 1ms # each\n  crash: {above: 5, restart: 1s}\n\nstrategies:\n  a: # mine\n    hedge: {after: 1s}\n"
	got, _ := mustApplyEdits(t, newDocument(text), Edit{Remove, "service.crash", ""}, Edit{Remove, "strategies.a.hedge", ""}, Edit{Rename, "strategies.a", "b"})
	if expected := "# top\nservice:\n  time: 1ms # each\n\nstrategies:\n  b: {} # mine\n"; string(got.Text) != expected {
		t.Errorf("got:\n%s\nexpected:\n%s", got.Text, expected)
	}
}

func TestRenameRejectsDuplicateOrEmptyName(t *testing.T) {
	for _, name := range []string{"B", " "} {
		if _, err := ApplyEdit(newDocument("{service: {time: 1ms}, strategies: {a: {}, b: {}}}"), Edit{Rename, "strategies.a", name}); err == nil {
			t.Errorf("rename to %q succeeded, expected an error", name)
		}
	}
}

// buildFullDocument recursively adds every optional block, and one item to every collection.
func buildFullDocument(t *testing.T) (Document, *Control) {
	d, root := mustApplyEdits(t, newDocument("{clients: {count: 2}, service: {time: 10ms, workers: 4, replicas: 3}, strategies: [constant]}"),
		Edit{Add, "dependencies", ""}, Edit{Add, "background", ""}, Edit{Add, "strategies", "linear"}, Edit{Add, "expect", "linear"})
	seen := map[string]bool{}
	for more := true; more; {
		more = false
		for c := range root.iterateTree() {
			if isList := c.Kind == Collection && c.resolved.IsList(); (c.Kind == Absent || isList) && !seen[c.key.Name] {
				seen[c.key.Name] = true
				d, root = mustApplyEdits(t, d, Edit{Add, c.Key, ""})
				more = true
				break
			}
		}
	}
	return d, root
}

func TestEveryDeclaredKeyHasControl(t *testing.T) {
	t.Parallel()
	d, root := buildFullDocument(t)
	found := map[string]bool{}
	recordKeys := func(root *Control) {
		for c := range root.iterateTree() {
			found[c.key.Name+c.key.Help] = true
			if len(c.Variants) > 0 {
				found["dist"] = true
			}
		}
	}
	recordKeys(root)
	tried := map[string]bool{}
	for c := range root.iterateTree() {
		for _, variant := range c.Variants {
			if id := c.key.Name + variant; !tried[id] {
				tried[id] = true
				_, switched := mustApplyEdits(t, d, Edit{Switch, c.Key, variant})
				if got := switched.findControl(c.Key).Variant; got != variant && c.resolved.IsPresent() {
					t.Errorf("%s: got variant %s, expected %s", c.Key, got, variant)
				}
				recordKeys(switched)
				if cost := switched.findControl(c.parent.Key + ".cost_on"); cost != nil && cost.Kind == Absent {
					_, switched = mustApplyEdits(t, d, Edit{Switch, c.Key, variant}, Edit{Add, cost.Key, ""})
					recordKeys(switched)
				}
			}
		}
	}
	for _, key := range scenarios.Declarations().ListAllKeys() {
		isSingleInput := strings.HasPrefix(key.Path, "observed.")
		if !found[key.Name+key.Help] && !found[key.Name] && !slices.Contains(generatedKeys, key.Name) && !isSingleInput && key.Name != "mean" {
			t.Errorf("%s has no control", key.Path)
		}
	}
}

func TestEveryAddedBlockIsRemovable(t *testing.T) {
	t.Parallel()
	d, root := buildFullDocument(t)
	for c := range root.iterateTree() {
		if !c.Removable {
			continue
		}
		edited, remaining := mustApplyEdits(t, d, Edit{Remove, c.Key, ""})
		if bytes.Equal(marshalResolvedScenario(t, edited), marshalResolvedScenario(t, d)) && c.segments[0] != "policy" {
			t.Errorf("removing %s did not change the resolved scenario", c.Key)
		}
		if now := remaining.findControl(c.Key); now != nil && now.Kind != Absent && !c.parent.resolved.IsList() {
			t.Errorf("%s exists after Remove, expected it to be absent", c.Key)
		}
	}
}

func TestSwitchAndRemovePreserveBuiltinValidity(t *testing.T) {
	t.Parallel()
	for _, b := range scenarios.Builtins() {
		text, err := scenarios.Edit([]byte(b.YAML), scenarios.Setting{Key: "expect", Value: "null"})
		if err != nil {
			t.Fatal(err)
		}
		d, root := mustApplyEdits(t, newDocument(string(text)))
		for c := range root.iterateTree() {
			var edits []Edit
			if c.Removable {
				edits = append(edits, Edit{Remove, c.Key, ""})
			}
			if next := slices.Index(c.Variants, c.Variant) + 1; next < len(c.Variants) && c.written.IsPresent() && c.Variants[next] != fromFile {
				edits = append(edits, Edit{Switch, c.Key, c.Variants[next]})
			}
			for _, e := range edits {
				edited, err := ApplyEdit(d, e)
				if err == nil {
					_, err = edited.Parse(edited.Text)
				}
				if err != nil {
					t.Errorf("%s: %+v: %v", b.Name, e, err)
				}
			}
		}
	}
}

// The slider's position is the index of its value in Stops, so a value must round-trip unchanged.
func TestBuiltinSliderValuesRoundTrip(t *testing.T) {
	t.Parallel()
	for _, b := range scenarios.Builtins() {
		d := newDocument(b.YAML)
		f, err := New(d)
		if err != nil || len(f.Sliders) < 3 {
			t.Fatalf("%s: expected no error and at least 3 sliders, got error %v", b.Name, err)
		}
		for _, slider := range f.Sliders {
			index := slices.Index(slider.Stops, slider.Value)
			if index < 0 {
				t.Fatalf("%s: %s is %s, expected one of %v", b.Name, slider.Key, slider.Value, slider.Stops)
			}
			stop := slider.Stops[min(index+1, len(slider.Stops)-1)]
			if _, root := mustApplyEdits(t, d, Edit{Set, slider.Key, stop}); root.findControl(slider.Key).Value != stop {
				t.Errorf("%s: the value of %s differs after Set, expected %s", b.Name, slider.Key, stop)
			}
		}
	}
}

func TestAxesIncludeKeysWithoutSliders(t *testing.T) {
	f, err := New(newDocument("{service: {time: 1ms}, strategies: {a: {budget: {kind: tokens, size: 8}}}}"))
	if err != nil {
		t.Fatal(err)
	}
	for key, values := range map[string]string{
		"strategies.a.budget.size": "2, 4, 6, 8, 12, 16", "service.discipline": "fifo, lifo, adaptive-lifo, codel", "service.queue": "", "service.errors": "",
	} {
		if i := slices.IndexFunc(f.Axes, func(a Axis) bool { return a.Key == key }); i < 0 || f.Axes[i].Values != values {
			t.Errorf("%s: the axis at index %d is missing or differs, expected values %q", key, i, values)
		}
	}
}

func TestDiagramDepthIsLongestCallPath(t *testing.T) {
	f, err := New(newDocument("{service: {time: 1ms, replicas: 6, workers: 2, calls: [{to: db}, {to: api}]}, dependencies: {db: {time: 1ms}, api: {time: 1ms, calls: [{to: db}]}}}"))
	if err != nil {
		t.Fatal(err)
	}
	var depths []int
	for _, box := range f.Diagram {
		depths = append(depths, box.Depth)
	}
	if !slices.Equal(depths, []int{0, 1, 3, 2}) || f.Diagram[1].Detail != "6 × 2 workers" {
		t.Errorf("got %+v, expected depths 0, 1, 3, 2 and the detail 6 × 2 workers", f.Diagram)
	}
}

func TestLongListIsTruncatedToMaxListItems(t *testing.T) {
	_, root := mustApplyEdits(t, newDocument("{service: {time: 1ms, incidents: ["+strings.Repeat("{for: 1s, refuse: 1},", 10*maxListItems)+"]}}"))
	if incidents := root.findControl("service.incidents"); len(incidents.Children) != maxListItems || !incidents.TooLong {
		t.Errorf("got %d controls and TooLong %t, expected %d and true", len(incidents.Children), incidents.TooLong, maxListItems)
	}
}

func BenchmarkSliderEdit(b *testing.B) {
	d := newDocument(scenarios.Builtins()[1].YAML)
	for b.Loop() {
		moved, err := ApplyEdit(d, Edit{Set, "policy.base", "300ms"})
		if err == nil {
			_, err = New(moved)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

func TestEditRemovesIneffectiveKeys(t *testing.T) {
	const text = `service: {time: 1ms}
policy: {multiplier: 3}
strategies:
  first: {backoff: exponential, base: 1s, cap: 9s, attempts: 7}
  second: {backoff: constant}
`
	for _, c := range []struct {
		edit               Edit
		removed, preserved string
	}{
		{Edit{Set, "strategies.first.backoff", "immediate"}, "base", "attempts: 7"},
		{Edit{Set, "strategies.first.backoff", "linear"}, "multiplier", "cap: 9s"},
		{Edit{Remove, "strategies.first", ""}, "multiplier", "second"},
	} {
		d, _ := mustApplyEdits(t, newDocument(text), c.edit)
		if got := string(d.Text); strings.Contains(got, c.removed) || !strings.Contains(got, c.preserved) {
			t.Errorf("%+v: expected %q without %q, got:\n%s", c.edit, c.preserved, c.removed, got)
		}
	}

	d, err := ApplyEdit(newDocument(text), Edit{Set, "strategies.second.multiplier", "4"})
	if err == nil {
		_, err = New(d)
	}
	if _, isIgnored := scenarios.FindIgnoredKey(err); !isIgnored {
		t.Errorf("setting an ignored key: got %v, expected an ignored-key error", err)
	}
}
