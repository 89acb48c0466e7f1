package jinja

import (
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"salt/state/value"
)

// markup is text that needs no more escaping. It exists only while autoescaping is on.
type markup string

func (m markup) String() string   { return string(m) }
func (m markup) Repr() string     { return value.Repr(string(m)) }
func (m markup) TypeName() string { return "str" }

func unmarked(v Value) Value {
	if m, ok := v.(markup); ok {
		return string(m)
	}
	return v
}

func (r *render) safe(text string) Value {
	if r.Autoescape {
		return markup(text)
	}
	return text
}

// Safe returns text as a value that autoescaping leaves alone.
func (c *Call) Safe(text string) Value { return c.render.safe(text) }

func escaped(v Value) string {
	if m, ok := v.(markup); ok {
		return string(m)
	}
	return html.EscapeString(Str(v))
}

func htmlFilters() map[string]Func {
	escape := func(c *Call) Value { return c.Safe(escaped(c.marked("s"))) }
	return map[string]Func{
		"escape":      escape,
		"e":           escape,
		"forceescape": func(c *Call) Value { return c.Safe(escaped(c.Arg("value"))) },
		"safe":        func(c *Call) Value { return c.Safe(c.Str("value")) },
		"striptags":   mapText(stripTags),
		"urlencode":   urlEncode,
		"urlize":      urlize,
		"xmlattr":     xmlAttributes,
	}
}

var tagPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)<!--.*?-->|<[^>]*>`) })

func stripTags(text string) string {
	return html.UnescapeString(strings.Join(strings.Fields(tagPattern().ReplaceAllString(text, "")), " "))
}

func urlEncode(c *Call) Value {
	v := c.Arg("value")
	if hasType[string](v) || !Iterable(v) {
		return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(Str(v)))
	}
	pairs := Items(v)
	if d, ok := v.(*value.Dict); ok {
		pairs = pairsOf(d)
	}
	fields := make([]string, len(pairs))
	for i, item := range pairs {
		pair := Items(item)
		if len(pair) != 2 {
			c.Failf("needs a string, a dict or a list of pairs")
		}
		fields[i] = url.QueryEscape(Str(pair[0])) + "=" + url.QueryEscape(Str(pair[1]))
		c.render.charge(len(fields[i]))
	}
	return joinTexts(fields, "&")
}

func xmlAttributes(c *Call) Value {
	d, space := c.Dict("d"), c.Flag("autospace", true)
	var out strings.Builder
	for key, v := range d.All() {
		if v == nil || isUndefined(v) {
			continue
		}
		if strings.ContainsAny(Str(key), " \t\n\r\f\v/>=") {
			c.Failf("cannot take %s as an attribute's name", value.Repr(key))
		}
		if space || out.Len() > 0 {
			out.WriteByte(' ')
		}
		out.WriteString(escaped(key) + `="` + escaped(v) + `"`)
		checkText(out.Len(), 1)
	}
	return c.Safe(out.String())
}

type linkPatterns struct{ word, web, mail *regexp.Regexp }

var links = sync.OnceValue(func() linkPatterns {
	const host = `(https?://|www\.)([\w%-]+\.)*([a-z]{2,63}|xn--[\w%]{2,59})|([\w%-]{2,63}\.)+(com|net|int|edu|gov|org|info|mil)` +
		`|https?://(\d{1,3}(\.\d{1,3}){3}|\[[\da-f:]+\])`
	return linkPatterns{
		word: regexp.MustCompile(`((?:[(<]|&lt;)*)(\S+?)((?:[)>.,]|&gt;)*)(\s+|$)`),
		web:  regexp.MustCompile(`(?i)^(` + host + `)(:\d{1,5})?([/?#]\S*)?$`),
		mail: regexp.MustCompile(`^[^\s:]+@\w[\w.-]*\.\w+$`),
	}
})

func urlize(c *Call) Value {
	text, limit := escaped(c.marked("value")), c.OptionalInt("trim_url_limit", -1)
	relations := []string{"noopener"}
	if c.Flag("nofollow", false) {
		relations = append(relations, "nofollow")
	}
	target := c.OptionalText("target", "")
	relations = append(relations, strings.Fields(c.OptionalText("rel", ""))...)
	schemes := value.Texts(value.Listify(c.Optional("extra_schemes", nil)))
	slices.Sort(relations)
	attributes := ` rel="` + escaped(strings.Join(slices.Compact(relations), " ")) + `"`
	if target != "" {
		attributes += ` target="` + escaped(target) + `"`
	}
	link := func(word string) string {
		address := strings.TrimPrefix(word, "mailto:")
		switch {
		case links().web.MatchString(word):
			label := word
			if runes := []rune(word); limit >= 0 && len(runes) > limit {
				label = string(runes[:limit]) + "..."
			}
			if !strings.HasPrefix(word, "http://") && !strings.HasPrefix(word, "https://") {
				word = "https://" + word
			}
			return `<a href="` + word + `"` + attributes + ">" + label + "</a>"
		case links().mail.MatchString(address) && !strings.HasPrefix(word, "www."):
			return `<a href="mailto:` + address + `">` + address + "</a>"
		case slices.ContainsFunc(schemes, func(scheme string) bool { return word != scheme && strings.HasPrefix(word, scheme) }):
			return `<a href="` + word + `"` + attributes + ">" + word + "</a>"
		}
		return word
	}
	return c.Safe(links().word.ReplaceAllStringFunc(text, func(spaced string) string {
		parts := links().word.FindStringSubmatch(spaced)
		word, tail := parts[2], parts[3]
		for strings.Count(word, "(") > strings.Count(word, ")") && strings.HasPrefix(tail, ")") {
			word, tail = word+")", tail[1:]
		}
		return Str(c.render.made(parts[1] + link(word) + tail + parts[4]))
	}))
}
