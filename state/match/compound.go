package match

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"salt/state/source"
	"salt/state/value"
)

const (
	maxWords   = 100_000
	maxNesting = 200
)

func words(target value.Value) []string {
	if items, ok := value.Items(target); ok {
		return value.Texts(items)
	}
	return strings.Fields(value.Str(target))
}

func isOperator(word string) bool {
	return word == "and" || word == "or" || word == "not" || word == "(" || word == ")"
}

func compound(given []string, nodegroups *value.Dict, exactPillar bool) (test, error) {
	p := parser{exactPillar: exactPillar}
	if err := p.expand(given, nodegroups, nil); err != nil {
		return nil, err
	}
	t, err := p.disjunction()
	if err == nil && len(p.words) > 0 {
		err = fmt.Errorf("'and' or 'or' is missing before '%s'", p.words[0])
	}
	if err != nil {
		return nil, fmt.Errorf("invalid compound target '%.200s': %w", strings.Join(given, " "), err)
	}
	return t, nil
}

type parser struct {
	words       []string
	depth       int
	exactPillar bool
}

// expand appends words, with each nodegroup replaced by its definition in brackets.
func (p *parser) expand(given []string, nodegroups *value.Dict, within []string) error {
	for _, word := range given {
		if len(p.words) > maxWords {
			return fmt.Errorf("a compound target may have at most %d words", maxWords)
		}
		name, isGroup := strings.CutPrefix(word, "N@")
		if !isGroup {
			p.words = append(p.words, word)
			continue
		}
		definition, known := value.Child(nodegroups, name)
		if !known {
			return fmt.Errorf("Node group %s is not in the nodegroups setting.%s", name, source.Suggestion(name, value.Texts(nodegroups.Keys())))
		}
		if slices.Contains(within, name) {
			return fmt.Errorf("Node group %s contains itself", name)
		}
		p.words = append(p.words, "(")
		if err := p.expand(nodegroupWords(definition), nodegroups, append(within, name)); err != nil {
			return err
		}
		p.words = append(p.words, ")")
	}
	return nil
}

// nodegroupWords reads a definition, which is a compound target or else plain ids or patterns.
func nodegroupWords(definition value.Value) []string {
	given := words(definition)
	if slices.ContainsFunc(given, func(word string) bool {
		kind, _, _ := splitWord(word)
		return isOperator(word) || kind != "glob" || strings.Contains(word, "*")
	}) {
		return given
	}
	joined := strings.Join(given, ",")
	if strings.ContainsAny(joined, `([{\?}])`) {
		return []string{"E@" + joined}
	}
	return []string{"L@" + joined + ","}
}

func (p *parser) peek(word string) bool { return len(p.words) > 0 && p.words[0] == word }

func (p *parser) take(word string) bool {
	ok := p.peek(word)
	if ok {
		p.words = p.words[1:]
	}
	return ok
}

func (p *parser) disjunction() (test, error) {
	return series(p.conjunction, func() bool { return p.take("or") }, true)
}

// conjunction reads "a not b" as "a and not b".
func (p *parser) conjunction() (test, error) {
	return series(p.operand, func() bool { return p.take("and") || p.peek("not") }, false)
}

// series joins operands into a test that stops at the first whose answer is decisive.
func series(operand func() (test, error), continues func() bool, decisive bool) (test, error) {
	var tests []test
	for more := true; more; more = continues() {
		t, err := operand()
		if err != nil {
			return nil, err
		}
		tests = append(tests, t)
	}
	return func(m Minion) (bool, error) {
		for _, t := range tests {
			if matched, err := t(m); matched == decisive || err != nil {
				return matched, err
			}
		}
		return !decisive, nil
	}, nil
}

func (p *parser) operand() (test, error) {
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.depth > maxNesting:
		return nil, fmt.Errorf("it is nested more than %d deep", maxNesting)
	case len(p.words) == 0:
		return nil, errors.New("a target is missing at its end")
	case p.take("not"):
		t, err := p.operand()
		return func(m Minion) (bool, error) {
			matched, err := t(m)
			return !matched, err
		}, err
	case p.take("("):
		t, err := p.disjunction()
		if err == nil && !p.take(")") {
			err = errors.New("a ')' is missing; brackets need spaces around them")
		}
		return t, err
	case isOperator(p.words[0]):
		return nil, fmt.Errorf("a target is missing before '%s'", p.words[0])
	}
	kind, delimiter, pattern := splitWord(p.words[0])
	p.words = p.words[1:]
	if p.exactPillar && strings.HasPrefix(kind, "pillar") {
		kind = "pillar_exact"
	}
	return simple(kind, pattern, delimiter)
}

// splitWord reads "G@os:Debian", or "G|@os|Debian" with a delimiter of its own.
func splitWord(word string) (kind, delimiter, pattern string) {
	const letters, delimited = "GPIJLSENR", 4
	kinds := [...]string{"grain", "grain_pcre", "pillar", "pillar_pcre", "list", "ipcidr", "pcre", "nodegroup", "range"}
	if len(word) < 3 || strings.IndexByte(letters, word[0]) < 0 {
		return "glob", "", word
	}
	index := strings.IndexByte(letters, word[0])
	_, size := utf8.DecodeRuneInString(word[1:])
	if rest, ok := strings.CutPrefix(word[1+size:], "@"); ok && rest != "" && index < delimited {
		return kinds[index], word[1 : 1+size], rest
	}
	if word[1] == '@' {
		return kinds[index], "", word[2:]
	}
	return "glob", "", word
}
