package filters

import (
	"slices"

	"salt/state/jinja"
	"salt/state/regex"
	"salt/state/value"
)

func regexFilters() table {
	return table{
		"regex_escape":              func(c *jinja.Call) value.Value { return regex.Escape(c.Text("value")) },
		"regex_search":              groupsOf((*regex.Pattern).Search),
		"regex_match":               groupsOf((*regex.Pattern).Match),
		"regex_replace":             regexReplace,
		"check_whitelist_blacklist": allowed,
	}
}

// compile reads the flags that end every regex filter's arguments.
func compile(c *jinja.Call, pattern string) *regex.Pattern {
	var flags regex.Flags
	if c.Flag("ignorecase", false) {
		flags |= regex.IgnoreCase
	}
	if c.Flag("multiline", false) {
		flags |= regex.Multiline
	}
	return checked[*regex.Pattern](c)(regex.Compile(pattern, flags)).Within(c.Context())
}

func matchTest(c *jinja.Call) value.Value {
	text := c.Text("txt")
	return checked[*regex.Match](c)(compile(c, c.Text("rgx")).Match(text)) != nil
}

func groupsOf(find func(*regex.Pattern, string) (*regex.Match, error)) jinja.Func {
	return func(c *jinja.Call) value.Value {
		text, pattern := c.Text("txt"), compile(c, c.Text("rgx"))
		match := checked[*regex.Match](c)(find(pattern, text))
		if match == nil {
			return nil
		}
		groups := make(value.Tuple, pattern.Groups())
		for i := range groups {
			if group, ok := match.Group(i + 1); ok {
				groups[i] = group
			}
		}
		return groups
	}
}

func regexReplace(c *jinja.Call) value.Value {
	text, pattern, template := c.Text("txt"), c.Text("rgx"), c.Text("val")
	size := 0
	replaced, _, err := compile(c, pattern).SubFunc(func(m *regex.Match) (string, error) {
		replacement, err := m.Expand(template)
		size += len(replacement)
		c.CheckText(size)
		return replacement, err
	}, text, 0)
	c.Check(err)
	return replaced
}

func allowed(c *jinja.Call) value.Value {
	text, allow, deny := c.Text("value"), c.Optional("whitelist", nil), c.Optional("blacklist", nil)
	listed := func(patterns value.Value) bool {
		return slices.ContainsFunc(value.Texts(value.Listify(patterns)), func(pattern string) bool {
			if regex.Glob(pattern, text) {
				return true
			}
			compiled, err := regex.Compile(`\A`+pattern+`\Z`, 0)
			return err == nil && checked[*regex.Match](c)(compiled.Match(text)) != nil
		})
	}
	return (!jinja.Truthy(allow) || listed(allow)) && (!jinja.Truthy(deny) || !listed(deny))
}
