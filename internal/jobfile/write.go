package jobfile

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"
)

// YAML returns the job as a file.
func (j *Job) YAML() ([]byte, error) {
	var out bytes.Buffer
	e := yaml.NewEncoder(&out)
	e.SetIndent(2)
	if err := e.Encode(nodeOf(reflect.ValueOf(j))); err != nil {
		return nil, err
	}
	return out.Bytes(), e.Close()
}

func text(value string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: value}
	if value == "" {
		n.Style = yaml.SingleQuotedStyle
	}
	return n
}

func nodeOf(v reflect.Value) *yaml.Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	switch shapeOf(v.Type()) {
	case scalar:
		return text(v.Interface().(Text).Value)
	case optional:
		return nodeOf(v.Elem())
	case list:
		if n.Kind = yaml.SequenceNode; shapeOf(v.Type().Elem()) == scalar {
			n.Style = yaml.FlowStyle
		} else if v.Len() == 1 && shapeOf(v.Type().Elem()) == record {
			return nodeOf(v.Index(0))
		}
		for _, item := range v.Seq2() {
			n.Content = append(n.Content, nodeOf(item))
		}
	case named:
		for _, entry := range v.Seq2() {
			n.Content = append(n.Content, nodeOf(entry.Field(0)), nodeOf(entry.Field(1)))
		}
	case record:
		short := false
		for _, k := range keysOf(v.Type()) {
			if field := v.FieldByIndex(k.Index); !field.IsZero() {
				n.Content, short = append(n.Content, text(k.name), nodeOf(field)), k.short
			}
		}
		if short && len(n.Content) == 2 {
			return n.Content[1]
		}
	}
	return n
}

// A schema is the part of JSON Schema that job files need.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Others      json.RawMessage    `json:"additionalProperties,omitempty"`
}

// Schema returns the JSON Schema of job files.
func Schema() []byte {
	s := schemaOf(reflect.TypeFor[Job]())
	s.Dialect, s.Description = "http://json-schema.org/draft-07/schema#", "A Tallymill job file."
	data, _ := json.MarshalIndent(s, "", "  ") // it holds only strings
	return append(data, '\n')
}

func schemaOf(t reflect.Type) *schema {
	switch shapeOf(t) {
	case scalar:
		return &schema{Type: []string{"string", "number", "boolean"}}
	case optional:
		return schemaOf(t.Elem())
	case list:
		item := schemaOf(t.Elem())
		return &schema{AnyOf: []*schema{item, {Type: []string{"array"}, Items: item}}}
	case named:
		value, _ := json.Marshal(schemaOf(t.Elem().Field(1).Type)) // likewise
		return &schema{Type: []string{"object", "null"}, Others: value}
	}
	s := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Others: json.RawMessage("false")}
	either := s
	for _, k := range keysOf(t) {
		property := schemaOf(k.Type)
		if property.Description = k.Tag.Get("doc"); k.Tag.Get("enum") != "" {
			property.Enum = strings.Split(k.Tag.Get("enum"), ",")
		}
		if s.Properties[k.name] = property; k.short {
			either = &schema{AnyOf: []*schema{property, s}}
		}
	}
	return either
}
