package file

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/value"
)

type keyValueArgs struct {
	nameArg
	Key             *string     `arg:"key" doc:"The key to set."`
	Value           value.Value `arg:"value" doc:"Its value."`
	Pairs           *value.Dict `arg:"key_values" doc:"Several keys and values, in place of key and value."`
	Separator       string      `arg:"separator" default:"=" doc:"What stands between a key and its value, spaces included."`
	Append          bool        `arg:"append_if_not_found" doc:"Add a missing key at the end."`
	Prepend         bool        `arg:"prepend_if_not_found" doc:"Add a missing key at the start."`
	SearchOnly      bool        `arg:"search_only,unsupported"`
	ShowChanges     bool        `arg:"show_changes" default:"true" doc:"Report the changes."`
	IgnoreMissing   bool        `arg:"ignore_if_missing" doc:"Succeed if there is no such file."`
	Count           int         `arg:"count" default:"1" doc:"How many lines with the key to keep; -1 keeps all."`
	Uncomment       string      `arg:"uncomment" default:" \t" doc:"Characters to strip from the start of a line with the key."`
	KeyIgnoreCase   bool        `arg:"key_ignore_case" doc:"Compare keys without regard to case."`
	ValueIgnoreCase bool        `arg:"value_ignore_case" doc:"Compare values without regard to case."`
	Create          bool        `arg:"create_if_missing" doc:"Create the file if it is missing."`
}

type setting struct {
	key   string
	value value.Value
	room  int // how many more lines may have it; negative for any number
	seen  bool
}

type keyValueEdit struct {
	*keyValueArgs
	settings   []*setting
	byKey      map[string]*setting
	longestKey int
	end        string
	diff       []string
	changed    int
}

func planKeyValue(_ context.Context, env *function.Env, a keyValueArgs) (function.Plan, error) {
	switch single := a.Key != nil && a.Value != nil; {
	case single && a.Pairs != nil:
		return function.Refused("file.keyvalue can not combine key_values with key and value"), nil
	case single:
		a.Pairs = value.NewDict(*a.Key, a.Value)
	case a.Pairs.Len() == 0:
		return function.Refused("file.keyvalue key and value not supplied and key_values is empty"), nil
	}
	d, err := a.document()
	switch {
	case notFound(err) && a.Create:
		a.Append = true
	case notFound(err) && a.IgnoreMissing:
		return function.Unchanged("unable to open %s", a.Name), nil
	case notFound(err):
		return function.Plan{}, need.Missing(need.Path, string(a.Name), "unable to open %s", a.Name)
	case err != nil:
		return function.Plan{}, err
	}
	e := keyValueEdit{keyValueArgs: &a, end: localfs.LineEnd(d.text), byKey: map[string]*setting{}}
	for key, v := range a.Pairs.All() {
		s := &setting{key: value.Str(key), value: v, room: a.Count}
		e.settings, e.byKey[e.fold(s.key)] = append(e.settings, s), s
		e.longestKey = max(e.longestKey, len(s.key))
	}
	var edited strings.Builder
	for line := range strings.Lines(d.text) {
		edited.WriteString(e.edit(line))
	}
	text := e.addMissing(edited.String())
	if e.changed == 0 {
		return function.Plan{}, nil
	}
	predicted := function.Done(fmt.Sprintf("File %s is set to be changed (%d lines)", a.Name, e.changed), nil)
	if a.ShowChanges {
		predicted.Comment += "\nPredicted diff:\n\r\t\t" + strings.Join(e.diff, "\r\t\t")
		predicted.Changes = value.NewDict("diff", strings.Join(e.diff, ""))
	}
	return d.plan(env, text, "", predicted, function.Done(fmt.Sprintf("Changed %d lines", e.changed), predicted.Changes)), nil
}

func same(a, b string, ignoreCase bool) bool { return a == b || ignoreCase && strings.EqualFold(a, b) }

const blanks = " \t"

func (e *keyValueEdit) fold(key string) string {
	if key = strings.TrimRight(key, blanks); e.KeyIgnoreCase {
		return strings.ToLower(key)
	}
	return key
}

// find returns the setting that a line is about, however many blanks stand around its separator, or nil.
// It tries each place of the separator, which a key may also hold. One of blanks alone is any run of them.
func (e *keyValueEdit) find(line string) (s *setting, key, current string) {
	mark := strings.Trim(e.Separator, blanks)
	for i := 1; i < len(line) && len(strings.TrimRight(line[:i], blanks)) <= e.longestKey; i++ {
		parted := strings.HasPrefix(line[i:], mark) && (mark != "" || strings.ContainsAny(line[i:i+1], blanks))
		if !parted {
			continue
		}
		if s := e.byKey[e.fold(line[:i])]; s != nil {
			return s, strings.TrimRight(line[:i], blanks), line[i+len(mark):]
		}
	}
	return nil, "", ""
}

// edit returns what becomes of one line.
func (e *keyValueEdit) edit(line string) string {
	bare := strings.TrimLeft(line, e.Uncomment)
	s, key, current := e.find(bare)
	if s == nil {
		return line
	}
	commented := bare != line
	// Once the key has its lines, a commented one stays so.
	if commented && (s.room == 0 || s.room < 0 && s.seen) {
		return line
	}
	surplus, wanted := s.room == 0, value.Str(s.value)
	if s.seen = true; s.room > 0 {
		s.room--
	}
	if !surplus && !commented && same(strings.TrimSpace(current), strings.TrimSpace(wanted), e.ValueIgnoreCase) {
		return line
	}
	e.diff, e.changed = append(e.diff, "- "+chomp(line)+"\n"), e.changed+1
	if surplus {
		return ""
	}
	key += s.key[len(strings.TrimRight(s.key, blanks)):]
	line, note := key+e.Separator+wanted, ""
	if _, isText := s.value.(string); !isText {
		note = " (from " + value.TypeName(s.value) + " type)"
	}
	e.diff = append(e.diff, "+ "+line+note+"\n")
	return line + e.end
}

func (e *keyValueEdit) addMissing(text string) string {
	var lines, shown []string
	for _, s := range e.settings {
		if line := s.key + e.Separator + value.Str(s.value); !s.seen && s.room != 0 {
			lines, shown = append(lines, line), append(shown, "+ "+line+"\n")
		}
	}
	if len(lines) == 0 || !e.Append && !e.Prepend {
		return text
	}
	if e.changed += len(lines); e.Append {
		e.diff = slices.Concat(e.diff, []string{"- <EOF>\n"}, shown, []string{"+ <EOF>\n"})
		return localfs.Terminated(text) + joinLines(lines, e.end)
	}
	slices.Reverse(lines) // as if each went to the top in turn
	slices.Reverse(shown)
	e.diff = slices.Concat([]string{"  <SOF>\n"}, shown, e.diff)
	return joinLines(lines, e.end) + text
}
