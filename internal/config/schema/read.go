package schema

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
)

// maxScalarBytes is the maximum length of a scalar.
const maxScalarBytes = 20_000

// Read decodes the value at loc into the pointer target, and checks the bounds of loc.Key.
func (c *Codec) Read(loc Location, target any) error {
	return c.readValue(loc, reflect.ValueOf(target).Elem())
}

// ReadKeys decodes the map at loc into the struct pointer target, ignoring any Form registered for the struct. The field of an
// omitted key is unchanged, a null key is reset to its default, and a nested map replaces the previous value entirely.
func (c *Codec) ReadKeys(loc Location, target any) error {
	return c.readKeys(loc, reflect.ValueOf(target).Elem())
}

// ReadChoice decodes the scalar at loc into the pointer target. If choices is non-empty, a string must be one of them.
func (c *Codec) ReadChoice(loc Location, choices []string, target any) error {
	loc.Key = &Key{Choices: choices}
	return c.readScalar(loc, reflect.ValueOf(target).Elem())
}

func (c *Codec) readValue(loc Location, v reflect.Value) error {
	if stored, ok := c.placeholders[loc.Node]; ok {
		v.Set(stored)
		return nil
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	if v.Kind() == reflect.Struct {
		v.Set(getSection(v.Type()).defaults)
	}
	if f, ok := c.forms[v.Type()]; ok {
		return f.read(loc, v)
	}
	switch classifyType(v.Type()) {
	case Section:
		return c.readKeys(loc, v)
	case NamedMap:
		return c.readNamedMap(loc, v)
	case List:
		return c.readList(loc, v)
	default:
		return c.readScalar(loc, v)
	}
}

func (c *Codec) readScalar(loc Location, v reflect.Value) error {
	if !loc.IsScalar() {
		return loc.NewTypeError(map[Kind]string{
			Integer: "an integer", Number: "a number", Duration: "a duration", Boolean: "true or false",
			Text: "text (in quotes, if it has a colon or brackets)",
		}[classifyType(v.Type())])
	}
	if len(loc.Node.Value) > maxScalarBytes {
		return loc.Errorf("is %d bytes long, expected at most %d", len(loc.Node.Value), maxScalarBytes)
	}
	k := loc.getDeclaration()
	if err := k.parseScalar(loc.Node.Value, v); err != nil {
		return loc.Wrap(err)
	}
	return loc.Wrap(k.checkRange(v, c.MaxDuration))
}

// readList decodes a slice, or an array of exactly v.Len() items. The bounds of loc.Key apply to each item.
func (c *Codec) readList(loc Location, v reflect.Value) error {
	if err := loc.checkLength(len(loc.Node.Content)); err != nil {
		return err
	}
	items := loc.ListChildren()
	switch {
	case v.Kind() == reflect.Array && !loc.IsList():
		return loc.NewTypeError(fmt.Sprintf("a list of %d values", v.Len()))
	case v.Kind() == reflect.Array && len(items) != v.Len():
		return loc.Errorf("has %d items, expected a list of %d values, with no comma inside a number", len(items), v.Len())
	case loc.IsMap() && classifyType(v.Type().Elem()) == Section:
		return loc.Errorf(`expected a list, got a map: begin each item with "- "`)
	case !loc.IsList():
		return loc.NewTypeError("a list")
	case v.Kind() == reflect.Slice:
		v.SetZero()
		v.Grow(len(items))
		v.SetLen(len(items))
	}
	for i, item := range items {
		item.Key = loc.Key
		if err := c.readValue(item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Codec) readNamedMap(loc Location, v reflect.Value) error {
	entries, err := loc.ListEntries()
	if err != nil {
		return err
	}
	v.SetZero()
	for _, e := range entries {
		item := reflect.New(v.Type().Elem()).Elem()
		if err := c.readValue(e, item); err != nil {
			return err
		}
		item.Field(0).SetString(e.Name)
		v.Set(reflect.Append(v, item))
	}
	return nil
}

func (c *Codec) readKeys(loc Location, v reflect.Value) error {
	s := getSection(v.Type())
	if !loc.IsMap() {
		return loc.NewTypeError("a map of keys such as " + input.FormatList(s.names[:min(3, len(s.names))], "and"))
	}
	given := make([]Location, len(s.keys))
	for _, e := range loc.ListChildren() {
		i := input.FindIndex(s.names, e.Name)
		if i < 0 {
			return c.newUnknownKeyError(e, s.keys)
		}
		if given[i].Node != nil {
			return e.newDuplicateError(given[i])
		}
		e.Key = &s.keys[i]
		if err := c.readKey(e, v, s); err != nil {
			return err
		}
		given[i] = e
	}
	return s.checkKeyPresence(loc, v, given)
}

func (c *Codec) readKey(loc Location, v reflect.Value, s *section) error {
	value := v.FieldByIndex(loc.Key.index)
	switch {
	case loc.IsPresent():
		return c.readValue(loc, value)
	case loc.Node.Value == "" && slices.Contains([]Kind{Integer, Number, Duration, Boolean}, c.findPrimaryKind(loc.Key.Type)),
		loc.Node.Value == "" && loc.Key.Default != "":
		return loc.Errorf("has no value: set a value, or omit the key")
	}
	value.Set(s.defaults.FieldByIndex(loc.Key.index))
	return nil
}

// checkKeyPresence returns an error for a key in given that does not apply to the selector value of v, or else for a required
// key that is not in given.
func (s *section) checkKeyPresence(loc Location, v reflect.Value, given []Location) error {
	selector, kind := s.getSelector(v)
	for i := range s.keys {
		if k := &s.keys[i]; kind != "" && !k.AppliesTo(kind) && given[i].IsPresent() && !s.hasZeroOrDefaultValue(k, v) {
			return k.newWrongKindError(given[i], selector, kind)
		}
	}
	for i := range s.keys {
		if k := &s.keys[i]; k.Required && k.AppliesTo(kind) && !given[i].IsPresent() {
			return k.newMissingError(loc.Get(k.Name), selector, kind)
		}
	}
	return nil
}

func (k *Key) newWrongKindError(loc Location, selector, kind string) error {
	return loc.Errorf("is for %[1]s: %s, and %[1]s is %[3]s here: remove it, or change %[1]s", selector, input.FormatList(k.Kinds, "or"), kind)
}

func (k *Key) newMissingError(loc Location, selector, kind string) error {
	message := "is required"
	if len(k.Kinds) > 0 {
		message += fmt.Sprintf(" with %s: %s", selector, kind)
	}
	if len(k.Choices) > 0 {
		message += ", as " + input.FormatList(k.Choices, "or")
	}
	return loc.Errorf("%s. %s", message, k.Help)
}

// maxListedKeys is the maximum number of valid keys that an error lists in addition to a suggested path.
const maxListedKeys = 10

// newUnknownKeyError returns the error for loc.Name, which is not in known, with a suggested correction.
func (c *Codec) newUnknownKeyError(loc Location, known []Key) error {
	var names []string
	for _, k := range known {
		names = append(names, k.Name)
		if input.FindIndex(k.commonMistakes, loc.Name) >= 0 {
			return loc.Errorf("unknown key: did you mean %q? %s", k.Name, k.Help)
		}
	}
	validPaths := c.findValidPaths(loc, known)
	first, _, dotted := strings.Cut(loc.Name, ".")
	switch {
	case len(validPaths) > 0 && len(names) <= maxListedKeys:
		return loc.Errorf("unknown key here: did you mean %s? Check the indentation, or use %s", input.FormatList(validPaths, "or"), input.FormatList(names, "or"))
	case len(validPaths) > 0:
		return loc.Errorf("unknown key here: did you mean %s? Check the indentation", input.FormatList(validPaths, "or"))
	case strings.ContainsAny(loc.Name, ":="):
		return loc.Errorf("unknown key: %s", missingSpaceAdvice)
	case loc.Name != "" && loc.Name[0] >= '0' && loc.Name[0] <= '9':
		return loc.Errorf("unknown key: within { } a comma ends a value, so omit thousands separators")
	case dotted && input.FindIndex(names, first) >= 0:
		return loc.Errorf("unknown key: in a file, indent it under %q instead of using a dot", first)
	}
	return loc.Errorf("unknown key: %s", input.FormatSuggestion(loc.Name, names))
}

// findValidPaths returns the paths at which loc.Name is a valid key: the document root, its sections, and the sections in
// known.
func (c *Codec) findValidPaths(loc Location, known []Key) (paths []string) {
	top := c.ListChildKeys(c.GetRootKey())
	sections := slices.Clone(top)
	for _, k := range known {
		k.Path = strings.TrimSuffix(loc.Path, loc.Name) + k.Name
		sections = append(sections, k)
	}
	hasSameName := func(k Key) bool { return input.FoldName(k.Name) == input.FoldName(loc.Name) }
	if i := slices.IndexFunc(top, hasSameName); i >= 0 {
		paths = append(paths, "the top-level "+top[i].Name)
	}
	for _, section := range sections {
		if section.Kind != Section {
			continue
		}
		children := c.ListChildKeys(section)
		if i := slices.IndexFunc(children, hasSameName); i >= 0 && !slices.Contains(paths, children[i].Path) {
			paths = append(paths, children[i].Path)
		}
	}
	return paths
}
