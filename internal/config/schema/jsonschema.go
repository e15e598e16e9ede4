package schema

import (
	"encoding/json"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"
)

type object = map[string]any

// Schema returns the JSON Schema of the file format, for editors. It covers canonical key names, types and ranges, but not
// constraints between keys.
func (c *Codec) Schema() ([]byte, error) {
	s := jsonSchemaBuilder{c, object{}}
	root := s.buildSectionSchema(c.Root)
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["title"] = c.Title
	root["definitions"] = s.definitions
	data, err := json.MarshalIndent(root, "", " ")
	return append(data, '\n'), err
}

type jsonSchemaBuilder struct {
	*Codec
	definitions object
}

func (s jsonSchemaBuilder) buildSectionSchema(t reflect.Type) object {
	properties := object{}
	required := []string{}
	for _, k := range getSection(t).keys {
		k = s.resolveKey(k, "")
		alternatives := s.buildAlternatives(k)
		if k.Required && len(k.Kinds) == 0 {
			required = append(required, k.Name)
		} else {
			alternatives = append(alternatives, object{"type": "null"})
		}
		property := object{"description": k.Help, "anyOf": alternatives}
		if k.Default != "" {
			property["default"] = s.buildDefaultValue(t, k)
		}
		properties[k.Name] = property
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

// jsonTree marshals a YAML node as JSON.
type jsonTree struct{ node *yaml.Node }

func (t jsonTree) MarshalJSON() ([]byte, error) { return AppendJSON(nil, t.node), nil }

func (s jsonSchemaBuilder) buildDefaultValue(section reflect.Type, k Key) jsonTree {
	return jsonTree{s.writeValue(getSection(section).defaults.FieldByIndex(k.index))}
}

// buildAlternatives returns a JSON Schema for each accepted encoding of the value of k.
func (s jsonSchemaBuilder) buildAlternatives(k Key) (all []object) {
	for _, t := range s.listAcceptedTypes(k.Type) {
		all = append(all, s.buildTypeSchemas(k, t)...)
	}
	if k.Limit {
		all = append(all, object{"const": unlimited})
	}
	return all
}

func (s jsonSchemaBuilder) buildTypeSchemas(k Key, t reflect.Type) []object {
	buildItem := func() object {
		k.Type = t.Elem()
		k.Limit = false
		return object{"anyOf": s.buildAlternatives(k)}
	}
	switch kind := classifyType(t); kind {
	case Section:
		return []object{s.buildReference(t)}
	case NamedMap:
		entry := buildItem()
		entry["anyOf"] = append(entry["anyOf"].([]object), object{"type": "null"})
		return []object{{"type": "object", "additionalProperties": entry}}
	case List:
		list := object{"type": "array", "items": buildItem()}
		if t.Kind() == reflect.Array {
			list["minItems"], list["maxItems"] = t.Len(), t.Len()
		}
		return []object{list}
	case Integer, Number:
		return []object{buildBoundedNumber(k, kind), {"type": "string", "pattern": `^[0-9.]`}} // as in 1_000 and 10%
	case Duration:
		all := []object{{"type": "string", "pattern": `^[0-9.].*[A-Za-z]$`}, {"const": 0}}
		if len(k.Choices) > 0 {
			all = append(all, object{"enum": k.Choices})
		}
		return all
	case Text:
		if len(k.Choices) > 0 {
			return []object{{"enum": k.Choices}}
		}
		return []object{{"type": []string{"string", "number"}}}
	case Boolean:
		return []object{{"type": "boolean"}}
	default:
		return []object{{}}
	}
}

func (s jsonSchemaBuilder) buildReference(t reflect.Type) object {
	name := strings.ToLower(t.Name())
	if _, defined := s.definitions[name]; !defined {
		s.definitions[name] = nil // Stops the recursion if the type refers to itself.
		s.definitions[name] = s.buildSectionSchema(t)
	}
	return object{"$ref": "#/definitions/" + name}
}

func buildBoundedNumber(k Key, kind Kind) object {
	number := object{"type": kind}
	for keyword, text := range map[string]string{"minimum": k.Min, "exclusiveMinimum": k.Above, "maximum": k.Max} {
		if text != "" {
			number[keyword] = parseBound(text)
		}
	}
	return number
}
