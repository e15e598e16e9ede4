package scenarios

import (
	"reflect"
	"slices"
	"sync"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/schema"
)

// source stores the tree that a scenario was read from. Settings apply to this tree, since the resolved form omits the policy
// block and the file references.
type source struct {
	loadContext
	tree *yaml.Node
	// loadOriginal returns a private copy of the scenario as loaded, used to detect modifications by the caller.
	loadOriginal func() (*Scenario, error)
	unapplied    []UnappliedSetting
}

func newSource(s loadContext, tree *yaml.Node, unapplied []UnappliedSetting) *source {
	return &source{s, tree, sync.OnceValues(func() (*Scenario, error) { return newReader(s).readScenario(tree) }), unapplied}
}

// matchesScenario reports whether sc is unmodified since it was read from s.
func (s *source) matchesScenario(sc *Scenario) bool {
	if s == nil {
		return false
	}
	current := *sc
	current.Notes = nil
	current.source = nil
	original, err := s.loadOriginal()
	if err != nil {
		return false
	}
	current.Warnings, current.declaredFormat = original.Warnings, original.declaredFormat // resolveScenario sets these fields, and loadOriginal does not call it.
	return reflect.DeepEqual(original, &current)
}

// buildSourceTree returns a reader and a tree that decodes to the current state of sc.
func (sc *Scenario) buildSourceTree() (*reader, *yaml.Node, error) {
	s := sc.source
	if s == nil {
		r := newReader(loadContext{})
		tree := r.writeScenario(sc)
		if sc.RunsOmitted && sc.Runs == defaults.New[Scenario]().Runs {
			tree = schema.NewRootLocation(tree).CloneMapWithKey("runs", nil)
		}
		return r, tree, nil
	}
	r := newReader(s.loadContext)
	if s.matchesScenario(sc) {
		return r, s.tree, nil
	}
	original, err := s.loadOriginal()
	if err != nil {
		return nil, nil, err
	}
	w := newWriter()
	before := w.writeScenario(original)
	for marker := range w.curves {
		marker.Value = "" // Functions are not comparable, so a custom backoff counts as changed.
	}
	r.IncludeZeroValues = true
	tree, err := r.editTree(s.tree, diffTrees(schema.NewRootLocation(before), schema.NewRootLocation(r.writeScenario(sc)), 2))
	return r, tree, err
}

// diffTrees returns the settings that transform original into current. Values nested deeper than depth are replaced entirely.
func diffTrees(original, current schema.Location, depth int) (settings []setting) {
	if schema.IsSameTree(original.Node, current.Node) {
		return nil
	}
	old, names := original.ListNames(), current.ListNames()
	kept := slices.DeleteFunc(slices.Clone(old), func(name string) bool { return !slices.Contains(names, name) })
	inOrder := current.Path == "" || slices.Equal(kept, names[:len(kept)])
	if depth == 0 || len(kept) == 0 || !inOrder {
		return []setting{{path: current.Path, value: current.Node}}
	}
	for _, child := range current.ListChildren() {
		settings = append(settings, diffTrees(original.Get(child.Name), child, depth-1)...)
	}
	for _, child := range original.ListChildren() {
		if !slices.Contains(names, child.Name) {
			settings = append(settings, setting{path: child.Path, value: schema.NewNullNode()})
		}
	}
	return settings
}
