package match

import (
	"cmp"
	"fmt"
	"strings"

	"salt/state/regex"
	"salt/state/value"
)

// maxParts bounds the ways to split an expression, which multiply at each level of the data.
const maxParts = 32

// dataTest matches "key:subkey:pattern" against grains or pillar.
func dataTest(kind, expression, delimiter string) (test, error) {
	delimiter = cmp.Or(delimiter, ":")
	data, style, _ := strings.Cut(kind, "_")
	if !strings.Contains(expression, delimiter) {
		return nil, fmt.Errorf("the %s target '%s' needs a key and a value, as in key%svalue", data, expression, delimiter)
	}
	if strings.Count(expression, delimiter) >= maxParts {
		return nil, fmt.Errorf("a %s target may have at most %d parts", data, maxParts)
	}
	patterns := map[string]*regex.Pattern{}
	if style == "pcre" {
		var err error
		if patterns, err = tailPatterns(expression, delimiter); err != nil {
			return nil, err
		}
	}
	// Any other first part may be a wildcard, or be read as YAML.
	name, _, _ := strings.Cut(expression, delimiter)
	named := len(delimiter) == 1 && name != "" &&
		strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
	return func(m Minion) (bool, error) {
		search := dataSearch{style: style, patterns: patterns}
		from := m.Grains
		if data == "pillar" {
			from = m.Pillar
		} else if named && m.Grain != nil {
			from = func() *value.Dict { return m.Grain(name) }
		}
		matched := search.expression(load(from), expression, delimiter)
		return matched, search.err
	}, nil
}

// tailPatterns compiles each tail of the expression that is a valid pattern, since any delimiter may end the key.
func tailPatterns(expression, delimiter string) (map[string]*regex.Pattern, error) {
	patterns := map[string]*regex.Pattern{}
	var fault error
	for i := range len(expression) + 1 {
		if strings.HasSuffix(expression[:i], delimiter) || strings.HasSuffix(expression[:i], ":") {
			if pattern, err := regex.Compile(expression[i:], regex.IgnoreCase); err == nil {
				patterns[expression[i:]] = pattern
			} else if fault == nil {
				fault = err
			}
		}
	}
	if len(patterns) == 0 {
		return nil, fault
	}
	return patterns, nil
}

type dataSearch struct {
	style    string
	patterns map[string]*regex.Pattern
	err      error
}

// expression tries every split into a path and a pattern, the longest path first.
func (s *dataSearch) expression(data *value.Dict, expression, delimiter string) bool {
	for end := strings.LastIndex(expression, delimiter); end >= 0; end = strings.LastIndex(expression[:end], delimiter) {
		path, pattern := expression[:end], expression[end+len(delimiter):]
		if path == "*" {
			if s.anyKey(data, pattern) {
				return true
			}
		} else if found, ok := value.Traverse(data, path, delimiter); ok && s.value(found, pattern) {
			return true
		}
	}
	return false
}

func (s *dataSearch) value(v value.Value, pattern string) bool {
	if d, ok := v.(*value.Dict); ok {
		return d.Len() > 0 && s.dict(d, pattern)
	}
	items, ok := value.Items(v)
	if !ok {
		return s.text(v, pattern)
	}
	for _, item := range items {
		if d, ok := item.(*value.Dict); ok && s.dict(d, pattern) || s.text(item, pattern) {
			return true
		}
	}
	return false
}

func (s *dataSearch) dict(d *value.Dict, pattern string) bool {
	if rest, wild := strings.CutPrefix(pattern, "*:"); wild {
		return s.anyKey(d, rest)
	}
	return pattern == "*" || d.Has(pattern) || s.expression(d, pattern, ":")
}

// anyKey matches the pattern against the dict itself and against each of its values.
func (s *dataSearch) anyKey(d *value.Dict, pattern string) bool {
	if d.Len() > 0 && (pattern == "*" || d.Has(pattern) || s.expression(d, pattern, ":")) {
		return true
	}
	for _, v := range d.All() {
		if s.value(v, pattern) {
			return true
		}
	}
	return false
}

func (s *dataSearch) text(v value.Value, pattern string) bool {
	text := value.Str(v)
	switch s.style {
	case "exact":
		return strings.EqualFold(text, pattern)
	case "pcre":
		compiled := s.patterns[pattern]
		if compiled == nil || s.err != nil {
			return false
		}
		var found *regex.Match
		found, s.err = compiled.Match(text)
		return found != nil
	}
	return regex.Glob(strings.ToLower(pattern), strings.ToLower(text))
}
