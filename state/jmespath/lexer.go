package jmespath

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"salt/state/value"
)

// The kinds of token that are not punctuation, which is its own kind.
const (
	end     = "the end"
	name    = "a name"
	number  = "a number"
	literal = "a literal"
)

type token struct {
	kind  string
	value value.Value
}

var tokenPattern = sync.OnceValue(func() *regexp.Regexp {
	const quoted = `"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`(?:\\\\.|[^`\\\\])*`"
	return regexp.MustCompile(`(?s)^(?:[A-Za-z_]\w*|-?\d+|` + quoted + `|\[\]|\[\?|\|\||&&|[<>=!]=|[.*\[\]{}(),:@&|<>!])`)
})

func tokenize(text string) []token {
	var tokens []token
	for text = strings.TrimSpace(text); text != ""; {
		matched := tokenPattern().FindString(text)
		if matched == "" {
			fail("cannot read %.20q", text)
		}
		tokens, text = append(tokens, classify(matched)), strings.TrimSpace(text[len(matched):])
		if matched[0] == '"' && strings.HasPrefix(text, "(") {
			fail("a function's name cannot be quoted: %s", matched)
		}
	}
	return append(tokens, token{kind: end}, token{kind: end})
}

func classify(text string) token {
	unquoted := func() string { return strings.ReplaceAll(text[1:len(text)-1], `\`+text[:1], text[:1]) }
	switch c := text[0]; {
	case c == '_' || c|0x20 >= 'a' && c|0x20 <= 'z':
		return token{name, text}
	case c == '-' || c >= '0' && c <= '9':
		n, _ := strconv.Atoi(text) // out of range gives the nearest int
		return token{number, n}
	case c == '\'':
		return token{literal, unquoted()}
	case c == '"':
		key, err := value.ParseJSON([]byte(text))
		if err != nil {
			fail("cannot read %s", text)
		}
		return token{name, key}
	case c == '`':
		if v, err := value.ParseJSON([]byte(unquoted())); err == nil {
			return token{literal, v}
		}
		return token{literal, strings.TrimSpace(unquoted())} // the old spelling of a string
	}
	return token{kind: text}
}
