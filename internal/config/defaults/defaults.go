// Package defaults builds a struct from the `default` tags of its fields. It imports no file format, so that the engine can
// declare its keys without a dependency on YAML.
package defaults

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"sync"
	"time"
)

// New returns a T, which must be a struct, with every field set to its default.
func New[T any]() T { return GetValue(reflect.TypeFor[T]()).Interface().(T) }

var cache sync.Map // map[reflect.Type]reflect.Value

// GetValue returns the default value of the struct type t. The value is shared, and must not be mutated.
func GetValue(t reflect.Type) reflect.Value {
	if v, ok := cache.Load(t); ok {
		return v.(reflect.Value)
	}
	v := reflect.New(t).Elem()
	setDefaults(v)
	cache.Store(t, v)
	return v
}

func setDefaults(v reflect.Value) {
	for field, value := range v.Fields() {
		switch text := field.Tag.Get("default"); {
		case text != "":
			if err := parseDefault(text, value); err != nil {
				panic(fmt.Sprintf("invalid default tag %q on %s.%s: %v", text, v.Type(), field.Name, err))
			}
		case value.Kind() == reflect.Struct:
			setDefaults(value)
		}
	}
}

func parseDefault(text string, v reflect.Value) (err error) {
	if text == "unlimited" {
		v.SetInt(math.MaxInt64)
		return nil
	}
	switch p := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err = p.UnmarshalText([]byte(text))
	case *time.Duration:
		*p, err = time.ParseDuration(text)
	case *int:
		*p, err = strconv.Atoi(text)
	case *uint64:
		*p, err = strconv.ParseUint(text, 10, 64)
	case *float64:
		*p, err = strconv.ParseFloat(text, 64)
	case *bool:
		*p, err = strconv.ParseBool(text)
	default:
		v.SetString(text)
	}
	return err
}
