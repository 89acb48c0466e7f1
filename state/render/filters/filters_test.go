package filters_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"salt/state/jinja"
	"salt/state/jinja/syntax"
	"salt/state/render/filters"
)

type noVariables struct{}

func (noVariables) Names() []string                          { return nil }
func (noVariables) Lookup(string) (jinja.Value, bool, error) { return nil, false, nil }

func FuzzFilters(f *testing.F) {
	// Those that look at this machine or ask the network are left out.
	library := &jinja.Library{Filters: maps.Clone(filters.Library().Filters), Tests: filters.Library().Tests}
	for name := range strings.FieldsSeq("which is_empty is_text_file is_bin_file file_hashsum list_files get_uid http_query dns_check") {
		delete(library.Filters, name)
	}
	for name := range library.Filters {
		for _, call := range []string{"'10.0.0.1/30' | F", "'a: 1 %-d' | F('(a)', '')", "[{'a': [1]}, 2.5, none] | F([0], -1)", "{'a': {}} | F('a:b', (1,))"} {
			f.Add(strings.Replace(call, "F", name, 1))
		}
	}
	f.Fuzz(func(t *testing.T, expression string) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		template, err := library.Compile("t", "{{ "+expression+" }}", syntax.Options{})
		if err == nil {
			_, err = jinja.Environment{Library: library}.Render(ctx, template, noVariables{})
		}
		if fault, ok := errors.AsType[*jinja.Error](err); err != nil && (!ok || fault.Line < 1) {
			t.Fatal(err)
		}
	})
}
