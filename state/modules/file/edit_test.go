package file

import (
	"context"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Each edit settles in one run, and treats a file with CRLF or without a final newline as it does a clean one.
func TestEditsSettleAndKeepLineEnds(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", "b", "c=1", "  a", "#b", "  #c=1", "<", ">", ""})
	toggle := func(comment bool) func(context.Context, string) (string, error) {
		return func(ctx context.Context, text string) (string, error) {
			result, err := commenting{Regex: "^[bc]", Char: "#"}.toggle(ctx, text, comment)
			return result.text, err
		}
	}
	edits := map[string]func(context.Context, string) (string, error){
		"comment": toggle(true), "uncomment": toggle(false),
		"replace": (&substitution{Pattern: `^c=\d`, Repl: "d=2", Flags: 8, Append: true}).apply,
		"block":   (&block{Start: "<", End: ">", Content: "x\ny", Append: true}).apply,
	}
	for name, e := range map[string]lineEdit{
		"start": {Mode: "insert", Location: "start"}, "end": {Mode: "insert", Location: "end"}, "after": {Mode: "insert", After: "a"},
		"before": {Mode: "ensure", Before: "b"}, "between": {Mode: "ensure", After: "<", Before: ">"},
	} {
		e.Content, e.Indent = new("z"), true
		edits[name] = e.apply
	}
	for name, edit := range edits {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			clean := strings.Join(rapid.SliceOfN(word, 1, 6).Draw(t, "lines"), "\n") + "\nlast\n"
			once, err := edit(t.Context(), clean)
			if err != nil {
				return
			}
			if twice, err := edit(t.Context(), once); err != nil || twice != once {
				t.Fatalf("%q, then %q, %v", once, twice, err)
			}
			if dos, _ := edit(t.Context(), strings.ReplaceAll(clean, "\n", "\r\n")); dos != strings.ReplaceAll(once, "\n", "\r\n") {
				t.Fatalf("%q, but with CRLF %q", once, dos)
			}
			if cut, _ := edit(t.Context(), strings.TrimSuffix(clean, "\n")); strings.TrimSuffix(cut, "\n") != strings.TrimSuffix(once, "\n") {
				t.Fatalf("%q, but without a final newline %q", once, cut)
			}
		}))
	}
}
