package jinja_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salt/state/jinja"
	"salt/state/jinja/syntax"
	"salt/state/value"
)

var library = sync.OnceValue(jinja.NewLibrary)

type variables struct{ *value.Dict }

func (v variables) Names() []string { return value.Texts(v.Keys()) }
func (v variables) Lookup(name string) (value.Value, bool, error) {
	found, ok := v.Dict.Lookup(name)
	return found, ok, nil
}

func render(ctx context.Context, text string, pairs ...value.Value) (*jinja.Output, error) {
	template, err := library().Compile("t", text, syntax.Options{})
	if err != nil {
		return nil, err
	}
	return jinja.Environment{Library: library(), TrackLines: true}.Render(ctx, template, variables{value.NewDict(pairs...)})
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n{% for a in b %}\n":                         "t:2: the 'for' that opens here has no 'endfor'",
		"{% if a %}\n{% endfor %}":                     "t:2: unexpected tag 'endfor'",
		"a\r\n{{ [1] | lengt }}":                       "t:2: no filter named 'lengt'. Did you mean 'length'?",
		"{% set port = 1 %}\n{{ [\n  prot.x] }}":       "t:3: 'prot' is undefined. Did you mean 'port'?",
		"{{ 0644 }}":                                   "t:1: a number cannot start with 0",
		"{{ 'a' + 1 }}":                                "t:1: unsupported operand type(s) for +",
		"{{ 2 ** (10 ** 9) }}":                         "t:1: an integer would have more than the limit",
		"{{ 'a'.center(10 ** 10) }}":                   "t:1: text would be longer than the limit",
		"{{ '%99999999999d' % 1 }}":                    "t:1: text would be longer than the limit",
		"{{ [0] * 10 ** 9 }}":                          "t:1: a list would have more than the limit",
		"{{ 1" + strings.Repeat(" + 1", 9999) + " }}":  "t:1: the template is nested more than the limit",
		"{% block a %}{{ self.a() }}{% endblock %}":    "t:1: macros and templates call each other more than the limit",
		"{% for a in [1, 2] if loop %}{% endfor %}":    "t:1: 'loop' is undefined",
		"{% macro m(a=m()) %}{% endmacro %}{{ m() }} ": "t:1: macros and templates call each other more than the limit",
	} {
		if _, err := render(t.Context(), text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

func TestCancellationEndsALoop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stop := jinja.NewFunction("stop", func(*jinja.Call) value.Value { cancel(); return nil })
	_, err := render(ctx, "{% set l = [1] %}{% for a in l %}{% do l.append(stop()) %}{% endfor %}", "stop", stop)
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestOneTemplateRendersConcurrently(t *testing.T) {
	template, err := library().Compile("t", "{% set l = [] %}{% for a in range(n) %}{% do l.append(a) %}{% endfor %}{{ l | length }}", syntax.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var renders sync.WaitGroup
	for n := range 16 {
		renders.Go(func() {
			out, err := jinja.Environment{Library: library()}.Render(t.Context(), template, variables{value.NewDict("n", n)})
			if err != nil || out.Text != fmt.Sprint(n) {
				t.Errorf("for %d: %v, %v", n, out, err)
			}
		})
	}
	renders.Wait()
}

func checkFaultIsPlaced(t interface{ Fatalf(string, ...any) }, text string) {
	if _, err := render(context.Background(), text); err != nil {
		if fault, ok := errors.AsType[*jinja.Error](err); !ok || fault.Line < 1 || fault.Error() == "" {
			t.Fatalf("%q: %v", text, err)
		}
	}
}

func TestAnyArgumentsGiveAResultOrAFault(t *testing.T) {
	operands := rapid.SampledFrom(strings.Fields(`0 -1 3 -9223372036854775807 1.5 '' 'a.b' '{0}%s' none true nope [] [1,'a'] (1,2) [[1,2]] {'a':1} range(3)`))
	var calls []string
	for _, name := range slices.Sorted(maps.Keys(library().Filters)) {
		calls = append(calls, "|"+name)
	}
	for name := range strings.FieldsSeq("split rsplit center zfill find format index pop insert update get sort expandtabs partition") {
		calls = append(calls, "."+name)
	}
	calls = append(calls, "+", "*", "%", "//", "<", " in ")
	rapid.Check(t, func(t *rapid.T) {
		subject, args := operands.Draw(t, "subject"), rapid.SliceOfN(operands, 0, 3).Draw(t, "arguments")
		for _, call := range calls {
			checkFaultIsPlaced(t, fmt.Sprintf("{{ (%s)%s(%s) }}", subject, call, strings.Join(args, ",")))
		}
	})
}

func FuzzCompile(f *testing.F) {
	f.Add("{%- for a, b in c.items() if a is not none %}{{ b[1:] | d('\\x41', x=1e3) ~ {1: (2,)} }}{# c #}{% else %}{% raw %}{{{% endraw +%}{% endfor %}")
	f.Add("% set a = [\n 1] ## note\n{% macro m(a=1) %}{% call(x) m() %}{% endcall %}{% endmacro %}{% from 'a' import b as c with context %}")
	f.Fuzz(func(t *testing.T, text string) {
		for _, options := range []syntax.Options{{}, {LineStatement: "%", LineComment: "##", TrimBlocks: true, LstripBlocks: true}} {
			if _, err := library().Compile("t", text, options); err != nil && !errors.As(err, new(*jinja.Error)) {
				t.Fatal(err)
			}
		}
	})
}

func FuzzRender(f *testing.F) {
	f.Add("{% for k, v in {'a': (1, 2), 3: [none]}.items() %}{{ loop.nextitem | d(k) ~ v[::-1] }}{% if loop.last %}{% break %}{% endif %}{% endfor %}")
	f.Add("{% macro m(a=1) %}{{ caller(varargs) }}{% endmacro %}{% call(x) m(1, 2) %}{{ '%5s|%#x' % (x, 7) }}{{ '{0:>+8,.2f}'.format(2 ** 70) }}{% endcall %}")
	f.Add("{% set n = namespace(l=[3, 1]) %}{% do n.l.append(n) %}{% for a in n.l if a recursive %}{{ a is sameas n }}{% endfor %}{{ {(1, 2): n} | pprint }}")
	f.Add("{% autoescape true %}{% block b %}{% filter upper %}{{ 'a<b c'.split() | map('e') | join(',') | wordwrap(3) | indent(2) }}{% endfilter %}{% endblock %}{% endautoescape %}")
	for name := range library().Filters {
		f.Add("{{ ['a b', 2] | " + name + "(1) | list }}{{ 'a b' | " + name + " }}")
	}
	f.Fuzz(func(t *testing.T, text string) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if out, err := render(ctx, text); err == nil {
			out.Place(1)
		} else if fault, ok := errors.AsType[*jinja.Error](err); !ok || fault.Line < 1 || fault.Error() == "" {
			t.Fatal(err)
		}
	})
}

func TestLoopsOverPairs(t *testing.T) {
	const body = "{{ k }}{{ v }} {{ loop.previtem | d }} {{ loop.nextitem | d }} {{ loop.revindex }} {{ loop.last }};{% do d.update(c=3) %}{% endfor %}"
	for _, head := range []string{"{% for k, v in d.items() %}", "{% for k, v in d.items() | list %}"} {
		out, err := render(t.Context(), head+body, "d", value.NewDict("a", 1, "b", 2))
		if want := "a1  ('b', 2) 2 False;b2 ('a', 1)  1 True;"; err != nil || out.Text != want {
			t.Errorf("%s gave %v, %v", head, out, err)
		}
	}
}

func BenchmarkRenderLoop(b *testing.B) {
	template, err := library().Compile("t", "{% for n in range(20) %}line {{ n }} of {{ name | upper }}\n{% endfor %}", syntax.Options{})
	if err != nil {
		b.Fatal(err)
	}
	given := variables{value.NewDict("name", "web")}
	for b.Loop() {
		if _, err := (jinja.Environment{Library: library(), TrackLines: true}).Render(b.Context(), template, given); err != nil {
			b.Fatal(err)
		}
	}
}
