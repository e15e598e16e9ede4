package schema

import (
	"reflect"
	"time"

	"go.yaml.in/yaml/v4"
)

// Codec decodes, encodes and documents the keys of one file format.
type Codec struct {
	Title string       // the title of the JSON Schema
	Root  reflect.Type // the struct type of the document root
	// MaxDuration is the maximum of every duration. For a key that accepts "unlimited", the maximum is 10 times this value.
	MaxDuration time.Duration
	// IncludeZeroValues makes Write include the keys whose default is zero or null.
	IncludeZeroValues bool

	forms        map[reflect.Type]form
	placeholders map[*yaml.Node]reflect.Value // the value of each placeholder node
	shallow      bool                         // true while a placeholder is being expanded
}

// Form defines a custom YAML encoding for values of type T, for cases that struct tags cannot express.
type Form[T any] struct {
	// Prototypes contains one value of each Go type whose standard encoding the form accepts, with the primary type first. They are
	// used for the key reference, the JSON Schema and path lookup; only Read determines what is accepted.
	Prototypes []any
	// Choices lists the accepted keywords.
	Choices []string
	// Read decodes the non-null value at the location at into v. If Read is nil, the caller must decode the key.
	Read func(at Location, v *T) error
	// Write returns the YAML node for v, or nil to omit its key.
	Write func(v T) *yaml.Node
	// Check validates v, a value constructed in Go. If Check is nil, the caller must validate the key.
	Check func(at Location, v T) error
	// Child, if non-nil, returns the full declaration of child, a list item or map entry whose type Prototypes does not determine.
	Child func(child Key) (Key, error)
}

type form struct {
	prototypes []any
	choices    []string
	read       func(Location, reflect.Value) error
	write      func(reflect.Value) *yaml.Node
	check      func(Location, reflect.Value) error
	child      func(Key) (Key, error)
}

// RegisterForm registers f in c as the encoding of every value of type T.
func RegisterForm[T any](c *Codec, f Form[T]) {
	if c.forms == nil {
		c.forms = make(map[reflect.Type]form, 16)
	}
	c.forms[reflect.TypeFor[T]()] = form{
		prototypes: f.Prototypes, choices: f.Choices, child: f.Child,
		read: func(loc Location, v reflect.Value) error {
			if f.Read == nil {
				return nil
			}
			return f.Read(loc, v.Addr().Interface().(*T))
		},
		write: func(v reflect.Value) *yaml.Node { return f.Write(v.Interface().(T)) },
		check: func(loc Location, v reflect.Value) error {
			if f.Check == nil {
				return nil
			}
			return f.Check(loc, v.Interface().(T))
		},
	}
}

// listAcceptedTypes returns the types whose standard encodings are accepted for a value of type t.
func (c *Codec) listAcceptedTypes(t reflect.Type) []reflect.Type {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	f, ok := c.forms[t]
	if !ok {
		return []reflect.Type{t}
	}
	all := make([]reflect.Type, len(f.prototypes))
	for i, prototype := range f.prototypes {
		all[i] = reflect.TypeOf(prototype)
	}
	return all
}
