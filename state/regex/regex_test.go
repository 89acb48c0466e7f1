package regex

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
)

// The expected results are CPython's.
func TestSub(t *testing.T) {
	for _, c := range []struct {
		pattern        string
		flags          Flags
		template, text string
		want           string
	}{
		{`(?P<a>x)(y)?(?P=a)`, 0, `\g<a>[\2]\g<0>`, "xx xyx", "x[]xx x[y]xyx"},
		{`x*`, 0, `-`, "abxd", "-a-b--d-"},
		{`|a`, 0, `-`, "a", "---"},
		{`^#?\s*Port.*$`, Multiline, `Port 2`, "a\n# Port 1\nb\n", "a\nPort 2\nb\n"},
		{`a$`, 0, `b`, "a\n", "b\n"},
		{`a\Z`, 0, `b`, "a\n", "a\n"},
		{`a{,2}b{x}`, 0, `-`, "aaab{x}", "a-"},
		{`[[a-]+\_`, 0, `\n\.`, "[a-_", "\n\\."},
		{`[a-z-[b]]`, 0, `-`, "b]", "-"},
		{`\w+`, 0, `w`, "é1 ü", "w w"},
		{`(?a)\w+\b`, 0, `w`, "éa1", "éw"},
		{`(?ai)\W`, 0, `-`, "ksi é", "ksi--"},
		{"(?x) a  # one\n [ ]b", 0, `-`, "a b", "-"},
		{`(?i:a)b`, 0, `-`, "Ab AB", "- AB"},
		{`a++a`, 0, `-`, "aaa", "aaa"},
		{`(a)?(?(1)b|c)`, 0, `-`, "ab c", "- -"},
		{`(?<=é)b`, 0, `\101\0`, "\xffébé\xfe", "\xfféA\x00é\xfe"},
		{"\xff", 0, `-`, "\xfe\xff\uFFFD", "\xfe-\uFFFD"},
		{`(a)\1{2}\x41`, 0, `\g<1>0`, "aaaA", "a0"},
		{`(?:.|\n)*END`, 0, `-`, strings.Repeat("a\n", 100_000) + "END", "-"},
	} {
		p, err := Compile(c.pattern, c.flags)
		if err != nil {
			t.Error(err)
		} else if got, _, err := p.Sub(c.template, c.text, 0); got != c.want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", c.pattern, got, err, c.want)
		}
	}
}

func TestAnchoringAndSplit(t *testing.T) {
	p, _ := Compile(`a|ab|(,)`, 0)
	if m, _ := p.Match("ba"); m != nil {
		t.Error("Match searched")
	}
	if m, _ := p.FullMatch("ab"); m == nil {
		t.Error("FullMatch did not try the second branch")
	}
	if parts, _ := p.Split("x,y,z", 1); strings.Join(parts, "|") != "x|,|y,z" {
		t.Errorf("Split gave %q", parts)
	}
}

func TestRefusals(t *testing.T) {
	for _, pattern := range []string{`(`, `)`, `[a`, `*a`, `a**`, `\p{L}`, `(?<n>a)`, `\1`, `[z-a]`, `a{2,1}`, `\`, `(?(2)a)`, strings.Repeat("(", 9999)} {
		if _, err := Compile(pattern, 0); err == nil {
			t.Errorf("%.20q compiled", pattern)
		}
	}
	p, _ := Compile(`(a)`, 0)
	for _, template := range []string{`\2`, `\g<x>`, `\g`, `\d`, `\`} {
		if _, _, err := p.Sub(template, "", 0); err == nil {
			t.Errorf("the template %q was taken", template)
		}
	}
}

func TestRunawaySearchIsGivenUp(t *testing.T) {
	p, _ := compile(`^(a|aa|(a+))*\2b\d`, 0, time.Millisecond)
	if _, err := p.Search(strings.Repeat("a", 200) + "bb"); !errors.Is(err, ErrTooSlow) {
		t.Errorf("got %v", err)
	}
}

func TestGlob(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"*", "", true}, {"web*", "web/1", true}, {"w?b", "wéb", true}, {"a*b*c", "abcb", false}, {"*a", "bab", false},
		{"[!a-c]x", "dx", true}, {"[]]", "]", true}, {"[a-]", "-", true}, {"[", "[", true}, {"[!]", "[!]", true},
		{`\*`, `\a`, true}, {"[^a]", "^", true}, {"A", "a", false}, {"[z-a]", "m", false}, {"*ab", "aab", true},
	} {
		if Glob(c.pattern, c.text) != c.want {
			t.Errorf("Glob(%q, %q) is not %v", c.pattern, c.text, c.want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add(`(?P<a>[^\W\d]+?)\s*(?=x)|\1`, "ab x\xff")
	f.Add(`(?x)a{,3}+ # c`, "é[*")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		Glob(pattern, text)
		if p, err := compile(pattern, 0, 100*time.Millisecond); err == nil {
			if got, _, err := p.Sub(`\g<0>`, text, 0); err == nil && got != text {
				t.Errorf("replacing matches by themselves gave %q", got)
			}
		}
		p, err := compile(Escape(text), Verbose, TimeLimit)
		if err != nil {
			t.Fatal(err)
		}
		if m, _ := p.FullMatch(text); m == nil {
			t.Error("a text does not match its escaped form")
		}
	})
}

func TestAStoppedJobTriesNoMatch(t *testing.T) {
	pattern, _ := Compile("a", 0)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := pattern.Within(ctx).Sub("b", "aaa", 0); !errors.Is(err, context.Canceled) {
		t.Error("got", err)
	}
	if match, err := pattern.Search("a"); match == nil {
		t.Error("the shared pattern was stopped too:", err)
	}
}

func FuzzReplacement(f *testing.F) {
	f.Add(`\g<a>\1\101\0\n\&`)
	f.Add(`\g<`)
	pattern, _ := Compile(`(?P<a>x)(y)?`, 0)
	f.Fuzz(func(t *testing.T, template string) {
		if got, n, err := pattern.Sub(template, "<x>", 0); err == nil && (n != 1 || got[0] != '<' || got[len(got)-1] != '>') {
			t.Errorf("%q gave %q in %d replacements", template, got, n)
		}
		if got, _, err := pattern.Sub(strings.ReplaceAll(template, `\`, `\\`), "x", 0); err != nil || got != template {
			t.Errorf("%q with its backslashes doubled gave %q, %v", template, got, err)
		}
	})
}
