// Package schema decodes, validates, encodes and documents scenario keys. A key is
// declared once, in the tags of the struct field that stores its value:
//
//	key       the key name in a file; a field without this tag is not a key
//	help      one line for the reference, the JSON Schema and the playground
//	default   its value when omitted, in file syntax
//	min, max  inclusive bounds; above is an exclusive lower bound
//	choices   the accepted keywords, separated by commas
//	unit      the unit of a numeric value
//	is        any of: required, limit (may be "unlimited"), share (0 to 1),
//	          selector (its value selects which of the other keys apply)
//	kinds     the values of the selector for which the key applies
//	mistaken  common incorrect names, for suggestions in errors
//
// The keys of an embedded struct are promoted to the outer struct. A slice of structs
// with an untagged Name field is encoded as a map keyed by Name. A type with a custom
// encoding registers a [Form] in the [Codec]. Package defaults parses the default tags.
package schema

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/retrystorm/internal/config/defaults"
)

// Kind is the value type of a key.
type Kind string

// Values of Kind, the value type of a key.
const (
	Integer  Kind = "integer"
	Number   Kind = "number"
	Duration Kind = "duration"
	Boolean  Kind = "boolean"
	Text     Kind = "text"    // a string; one of Key.Choices, if that is non-empty
	List     Kind = "list"    // a sequence, indexed from 0
	NamedMap Kind = "named"   // a map with user-defined entry names
	Section  Kind = "section" // a map of declared keys
	Any      Kind = "any"
)

// Key is the declaration of one key. Default and the bounds use the file syntax, or are empty.
type Key struct {
	Name     string   `json:"name"`
	Path     string   `json:"path"` // from the document root, if known
	Kind     Kind     `json:"kind"` // of the first accepted type, if there are several
	Help     string   `json:"help"`
	Default  string   `json:"default,omitempty"`
	Min      string   `json:"min,omitempty"`
	Above    string   `json:"above,omitempty"`
	Max      string   `json:"max,omitempty"`
	Unit     string   `json:"unit,omitempty"`
	Choices  []string `json:"choices,omitempty"`
	Required bool     `json:"required,omitempty"`
	Limit    bool     `json:"limit,omitempty"` // accepts "unlimited"
	Share    bool     `json:"share,omitempty"` // is a fraction from 0 to 1
	Selector bool     `json:"-"`               // its value selects which other keys of its section apply
	// Kinds lists the values of the section's selector (arrival, kind, dist) for which the key applies. Empty means all values.
	Kinds []string     `json:"kinds,omitempty"`
	Type  reflect.Type `json:"-"`

	index          []int
	field          fieldID
	commonMistakes []string
}

// fieldID identifies a struct field, independently of where its struct is embedded.
type fieldID struct {
	owner reflect.Type
	name  string
}

// section stores the keys and defaults declared by the tags of one struct.
type section struct {
	keys     []Key
	names    []string
	defaults reflect.Value
}

var sectionCache sync.Map // map[reflect.Type]*section

func getSection(t reflect.Type) *section {
	if s, ok := sectionCache.Load(t); ok {
		return s.(*section)
	}
	s := &section{keys: collectKeys(t, nil), defaults: defaults.GetValue(t)}
	for i := range s.keys {
		s.names = append(s.names, s.keys[i].Name)
	}
	sectionCache.Store(t, s)
	return s
}

func collectKeys(t reflect.Type, indexPrefix []int) (all []Key) {
	for field := range t.Fields() {
		index := slices.Concat(indexPrefix, field.Index)
		if field.Anonymous {
			all = append(all, collectKeys(field.Type, index)...)
		} else if field.Tag.Get("key") != "" {
			k := parseTags(field)
			k.index = index
			k.field = fieldID{t, field.Name}
			all = append(all, k)
		}
	}
	return all
}

func parseTags(field reflect.StructField) Key {
	tag := field.Tag.Get
	splitTag := func(name string) []string {
		return strings.FieldsFunc(tag(name), func(r rune) bool { return r == ',' || r == ' ' })
	}
	hasFlag := func(flag string) bool { return slices.Contains(splitTag("is"), flag) }
	k := Key{
		Name: tag("key"), Kind: classifyType(field.Type), Help: tag("help"), Default: tag("default"), Unit: tag("unit"),
		Min: tag("min"), Above: tag("above"), Max: tag("max"), Choices: splitTag("choices"), Kinds: splitTag("kinds"),
		Required: hasFlag("required"), Limit: hasFlag("limit"), Share: hasFlag("share"), Selector: hasFlag("selector"),
		Type: field.Type, commonMistakes: splitTag("mistaken"),
	}
	if k.Share {
		k.Min = cmp.Or(k.Min, "0")
		k.Max = cmp.Or(k.Max, "1")
	}
	return k
}

func classifyType(t reflect.Type) Kind {
	if t == reflect.TypeFor[time.Duration]() {
		return Duration
	}
	switch t.Kind() {
	case reflect.Int, reflect.Uint64:
		return Integer
	case reflect.Float64:
		return Number
	case reflect.Bool:
		return Boolean
	case reflect.String:
		return Text
	case reflect.Pointer:
		return classifyType(t.Elem())
	case reflect.Struct:
		return Section
	case reflect.Map:
		return NamedMap
	case reflect.Slice, reflect.Array:
		if hasNameField(t.Elem()) {
			return NamedMap
		}
		return List
	}
	return Any
}

// hasNameField reports whether t is a struct whose first field is an untagged Name. A slice of such structs is encoded as a map
// keyed by Name.
func hasNameField(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Name == "Name" && t.Field(0).Tag == ""
}

// ListKeyNames returns the key names of T, which must be a struct.
func ListKeyNames[T any]() []string { return slices.Clone(getSection(reflect.TypeFor[T]()).names) }

// AppliesTo reports whether k applies when the selector of its section has the value kind.
func (k *Key) AppliesTo(kind string) bool { return len(k.Kinds) == 0 || slices.Contains(k.Kinds, kind) }

// getSelector returns the name and value of the selector key of v, or empty strings if it has none.
func (s *section) getSelector(v reflect.Value) (name, kind string) {
	for i := range s.keys {
		if k := &s.keys[i]; k.Selector {
			return k.Name, v.FieldByIndex(k.index).String()
		}
	}
	return "", ""
}

// hasZeroOrDefaultValue reports whether the field of v for k equals its zero or default value.
func (s *section) hasZeroOrDefaultValue(k *Key, v reflect.Value) bool {
	value := v.FieldByIndex(k.index)
	return value.IsZero() || k.Default != "" && value.Equal(s.defaults.FieldByIndex(k.index))
}
