package schema

import (
	"math"
	"reflect"
	"slices"

	"example.com/retrystorm/internal/config/input"
)

// Check validates value, which was constructed in Go, against its key declarations and the bounds of loc.Key. loc.Path is used
// in errors, and loc.Node may be nil.
func (c *Codec) Check(loc Location, value any) error {
	return c.checkValue(loc, reflect.ValueOf(value))
}

// CheckKeys validates each key of the struct value, ignoring any Form registered for its type. loc.Path is used in errors.
func (c *Codec) CheckKeys(loc Location, value any) error {
	return c.checkKeys(loc, reflect.ValueOf(value))
}

func (c *Codec) checkValue(loc Location, v reflect.Value) error {
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return nil
		}
		v = v.Elem()
	}
	if f, ok := c.forms[v.Type()]; ok {
		return f.check(loc, v)
	}
	switch classifyType(v.Type()) {
	case Section:
		return c.checkKeys(loc, v)
	case NamedMap:
		return c.checkNamedMap(loc, v)
	case List:
		for i := range v.Len() {
			item := loc.GetItem(i)
			item.Key = loc.Key
			if err := c.checkValue(item, v.Index(i)); err != nil {
				return err
			}
		}
		return nil
	default:
		return loc.Wrap(loc.getDeclaration().checkScalar(v, c))
	}
}

func (c *Codec) checkNamedMap(loc Location, v reflect.Value) error {
	names := make([]string, v.Len())
	for i := range names {
		names[i] = v.Index(i).Field(0).String()
	}
	if err := loc.CheckNames(names); err != nil {
		return err
	}
	for i, name := range names {
		if err := c.checkValue(loc.Get(name), v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Codec) checkKeys(loc Location, v reflect.Value) error {
	s := getSection(v.Type())
	selector, kind := s.getSelector(v)
	for i := range s.keys {
		k := &s.keys[i]
		value := v.FieldByIndex(k.index)
		keyLoc := loc.Get(k.Name)
		keyLoc.Key = k

		var err error
		switch {
		case !k.AppliesTo(kind):
			if !s.hasZeroOrDefaultValue(k, v) {
				err = k.newWrongKindError(keyLoc, selector, kind)
			}
		case !k.isOmittedValue(value):
			err = c.checkValue(keyLoc, value)
		case k.Required:
			err = k.newMissingError(keyLoc, selector, kind)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isOmittedValue reports whether v is the value that k has when a file omits it.
func (k *Key) isOmittedValue(v reflect.Value) bool {
	if k.Default != "" {
		return false
	}
	switch v.Kind() {
	case reflect.Slice, reflect.String:
		return v.Len() == 0
	default:
		return v.IsZero() && (k.Above != "" || !k.Required)
	}
}

func (k *Key) checkScalar(v reflect.Value, c *Codec) error {
	switch {
	case v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return input.Errorf("%v is not a finite number", v.Float())
	case v.CanInt() && v.Int() == math.MaxInt64 && !k.Limit:
		return input.Errorf("cannot be unlimited, expected a finite value")
	case v.Kind() == reflect.Int && v.Int() > maxInteger && v.Int() != math.MaxInt64:
		return input.Errorf("%d is too large, expected at most %g", v.Int(), maxInteger)
	case v.Kind() != reflect.String:
		return k.checkRange(v, c.MaxDuration)
	case v.Len() > maxScalarBytes:
		return input.Errorf("is %d bytes long, expected at most %d", v.Len(), maxScalarBytes)
	case len(k.Choices) > 0 && !slices.Contains(k.Choices, v.String()):
		return k.newInvalidChoiceError(v.String())
	}
	return nil
}
