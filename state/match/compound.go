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

func (t *Target) compound(given []string, o Options, exactPillar bool) error {
	p := parser{Options: o, exactPillar: exactPillar}
	if err := p.expand(given, nil); err != nil {
		return err
	}
	test, err := p.disjunction()
	if err == nil && len(p.words) > 0 {
		err = fmt.Errorf("'and' or 'or' is missing before '%s'", p.words[0])
	}
	if err != nil {
		return fmt.Errorf("invalid compound target '%.200s': %w", strings.Join(given, " "), err)
	}
	t.test, t.readsData = test, p.readsData
	return nil
}

type parser struct {
	Options
	words                  []string
	depth, negations       int
	exactPillar, readsData bool
}

func (p *parser) unknownGroup(name string) error {
	suggestion := source.Suggestion(name, value.Texts(p.Nodegroups.Keys()))
	return fmt.Errorf("Node group %s is not in the nodegroups setting.%s", name, suggestion)
}

// expand appends words, with each nodegroup replaced by its definition in brackets.
func (p *parser) expand(given []string, within []string) error {
	for _, word := range given {
		if len(p.words) > maxWords {
			return fmt.Errorf("a compound target may have at most %d words", maxWords)
		}
		name, isGroup := strings.CutPrefix(word, "N@")
		if !isGroup {
			p.words = append(p.words, word)
			continue
		}
		definition, known := value.Child(p.Nodegroups, name)
		if !known && (p.UnknownGroup == nil || name == "") {
			return p.unknownGroup(name)
		}
		if !known {
			p.words = append(p.words, word) // for operand, which knows whether it is negated
			continue
		}
		if slices.Contains(within, name) {
			return fmt.Errorf("Node group %s contains itself", name)
		}
		p.words = append(p.words, "(")
		if err := p.expand(nodegroupWords(definition), append(within, name)); err != nil {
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
		p.negations++
		t, err := p.operand()
		p.negations--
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
	word := p.words[0]
	p.words = p.words[1:]
	if name, isGroup := strings.CutPrefix(word, "N@"); isGroup {
		if p.negations > 0 {
			return nil, p.unknownGroup(name)
		}
		p.UnknownGroup(p.unknownGroup(name))
		return oneOf(nil), nil
	}
	kind, delimiter, pattern := splitWord(word)
	p.readsData = p.readsData || readsData(kind)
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
