package scenarios

import (
	"slices"
	"sync"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/schema"
)

// getSharedWriter returns a reader that is used only for its key declarations, and is therefore safe to share.
var getSharedWriter = sync.OnceValue(newWriter)

// Declarations returns the codec that declares every key's kind, help text, default, range and unit, and generates the JSON
// Schema.
func Declarations() *schema.Codec { return &getSharedWriter().Codec }

// Resolved returns the resolved form as a tree that includes every key and the values of the policy block.
func (sc *Scenario) Resolved() (schema.Location, error) {
	r, tree, err := sc.buildSourceTree()
	if err != nil {
		return schema.Location{}, err
	}
	shared := defaults.New[entry]()
	if err := r.applyLayer(schema.NewRootLocation(tree).Get("policy"), &shared, &shared); err != nil {
		return schema.Location{}, err
	}
	shared.raiseDefaultCap()
	r.IncludeZeroValues = true
	return schema.NewRootLocation(schema.NewRootLocation(r.writeScenario(sc)).CloneMapWithKey("policy", r.writePolicy(shared.Policy))), nil
}

// Entries returns the leaf values of [Scenario.Resolved], excluding notes. An absent section is a single null entry.
func (sc *Scenario) Entries() ([]schema.Entry, error) {
	resolved, err := sc.Resolved()
	if err != nil {
		return nil, err
	}
	all, err := Declarations().ListEntries(resolved)
	isNotes := func(e schema.Entry) bool { return e.Name == "notes" && e.Kind == schema.List }
	return slices.DeleteFunc(all, isNotes), err
}
