package retryconfig

import (
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

// module contains the settings of one Resilience4j module, such as retry or circuitbreaker.
type module struct {
	name               string
	instances, configs group
	order              schema.Location   // Spring aspect order
	ungrouped          []schema.Location // settings outside instances and configs
}

// group maps instance or config names to their settings. names preserves their order in the file.
type group struct {
	names  []string
	byName map[string]schema.Location
}

// newModule returns the module built from the elements of properties with the prefix "resilience4j." + name.
func (r *reader) newModule(properties []property, name string) *module {
	m := &module{name: name, instances: group{byName: map[string]schema.Location{}}, configs: group{byName: map[string]schema.Location{}}}
	for _, p := range properties {
		if r.err != nil || !p.hasPrefix(resilience4jPrefix) || len(p.path) < 3 || input.FoldName(p.path[1]) != name {
			continue
		}
		switch groupName := input.FoldName(p.path[2]); {
		case groupName == name+"aspectorder":
			m.order = p.Location
			continue
		case groupName == "tags" || groupName == "metrics":
		case len(p.path) > 3 && (groupName == "instances" || groupName == "backends"):
			r.recordError(m.instances.addProperty(p))
		case len(p.path) > 3 && groupName == "configs":
			r.recordError(m.configs.addProperty(p))
		case p.IsPresent() && len(m.ungrouped) < maxKeys:
			p.Name = strings.Join(p.path, ".")
			m.ungrouped = append(m.ungrouped, p.Location)
			continue
		}
		r.markSettingsRead(p.Location) // Its copy in the group is tracked instead.
	}
	for _, g := range []group{m.instances, m.configs} {
		for _, name := range g.names {
			r.roots = append(r.roots, scope{g.byName[name], true})
		}
	}
	return m
}

// addProperty stores p, whose path is resilience4j.MODULE.GROUP.NAME.KEY, in g.byName[NAME].
func (g *group) addProperty(p property) error {
	name := p.path[3]
	key := strings.Join(p.path[4:], ".")
	settings, known := g.byName[name]
	if !known {
		g.names = append(g.names, name)
		settings = schema.Location{Node: schema.NewMapNode(), Name: p.path[1] + " " + name, Path: strings.Join(p.path[:4], "."), Line: p.Line}
	}
	list := listIndex.ReplaceAllString(key, "")
	earlier := settings.Get(list)
	switch {
	case len(settings.ListNames()) >= maxKeys:
		return settings.Errorf("has more than the limit of %d keys", maxKeys)
	case len(earlier.Text()) > maxText:
		return settings.Errorf("the list %s is %d bytes long, above the limit of %d", input.Quote(list), len(earlier.Text()), maxText)
	case key == "" && p.Text() != "":
		return p.NewTypeError("a map of settings")
	case key != "" && p.IsPresent():
		value := *p.Node
		value.Line = p.Line
		if list != key { // an indexed list item, as in retryExceptions[1]
			value.Value = earlier.Text() + "," + value.Value
		}
		settings.Node = settings.CloneMapWithKey(list, &value)
	}
	g.byName[name] = settings
	return nil
}

// chain is an instance's settings followed by its base configs, in order of precedence.
type chain []schema.Location

// resolveConfigChain follows the baseConfig references from settings. If baseConfig is omitted, the base is the config named
// "default".
func (r *reader) resolveConfigChain(m *module, settings schema.Location) chain {
	const maxLength = 20
	c := chain{settings}
	for {
		at := findField(settings, "baseConfig")
		base, ok := m.configs.byName["default"]
		if name := r.readText(at); name != "" {
			base, ok = m.configs.byName[name]
			if !ok {
				r.recordError(at.Errorf("config %s is not defined under configs: %s", input.Quote(name), input.FormatSuggestion(name, m.configs.names)))
			}
		}
		if !ok || base.Node == settings.Node && !at.IsPresent() {
			return c
		}
		if len(c) == maxLength {
			r.recordError(at.Errorf("does not resolve within the limit of %d configs: check whether baseConfig forms a cycle", maxLength))
			return c
		}
		settings = base
		c = append(c, base)
	}
}

// addChainScope adds the effective settings of c, except the monitoring keys, to the current entry's scopes.
func (r *reader) addChainScope(c chain) {
	monitoring := []string{"eventConsumerBufferSize", "registerHealthIndicator", "allowHealthIndicatorToFail", "writableStackTraceEnabled"}
	for _, settings := range c {
		for _, p := range settings.ListChildren() {
			if input.FindIndex(monitoring, p.Name) < 0 && c.findSetting(p.Name).Node == p.Node {
				r.addFullScope(p)
			}
		}
		r.handled[settings.Node] = true
	}
}

// findSetting returns the first value in c that is set for the key name.
func (c chain) findSetting(name string) schema.Location {
	for _, settings := range c {
		if p := findField(settings, name); p.IsPresent() {
			return p
		}
	}
	return schema.Location{}
}
