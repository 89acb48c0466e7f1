// Package debconf sets the answers to Debian packages' questions. An answer never
// appears on a command line, nor a password in a state's report.
package debconf

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/linefile"
	"salt/state/proc"
	"salt/state/source"
	"salt/state/value"
)

// Module returns the debconf functions and states.
func Module() function.Module {
	return function.Module{
		Name: "debconf",
		Functions: []function.Function{
			function.Query("get_selections", "Return every package's questions, types and answers.", allSelections),
			function.Query("show", "Return one package's questions, types and answers.", show),
			function.Define("set", "Set one answer.", set),
			function.Define("set_file", "Set the answers that a file holds.", func(ctx context.Context, env *function.Env, a struct {
				Path    string `arg:"path,required" doc:"The file's URL."`
				Saltenv string `arg:"saltenv" doc:"Its saltenv."`
			}) (bool, error) {
				return true, SetFile(ctx, env, a.Path, a.Saltenv)
			}),
		},
		States: []function.State{
			function.DefineState("set", "Make a package's questions have given answers.", setState),
			function.DefineState("set_file", "Make questions have the answers that a file holds.", setFileState),
		},
	}
}

type answer struct{ owner, question, kind, text string }

func (a answer) String() string { return a.owner + " " + a.question + " " + a.kind + " " + a.text }

// parseSelection reads a line as debconf-set-selections does, which keeps the blanks within an answer.
func parseSelection(line string) (a answer) {
	a.text = strings.TrimSpace(line)
	for _, field := range []*string{&a.owner, &a.question, &a.kind} {
		end := strings.IndexAny(a.text+" ", " \t")
		*field, a.text = a.text[:end], strings.TrimLeft(a.text[end:], " \t")
	}
	return a
}

// stanzas reads one of debconf's databases, which are plain text unless debconf.conf was changed.
func stanzas(name string) []map[string]string {
	data, _ := os.ReadFile("/var/cache/debconf/" + name)
	return parseStanzas(string(data))
}

func parseStanzas(text string) (all []map[string]string) {
	for stanza := range strings.SplitSeq(text, "\n\n") {
		fields := map[string]string{}
		for line := range strings.SplitSeq(stanza, "\n") {
			if key, text, ok := strings.Cut(line, ":"); ok && slices.Contains([]string{"Name", "Template", "Value", "Owners", "Type", "Default"}, key) {
				fields[key] = strings.TrimPrefix(text, " ")
			}
		}
		all = append(all, fields)
	}
	return all
}

// stored needs no debconf-utils, and sees passwords too.
func stored() []answer {
	templates := map[string]map[string]string{}
	for _, t := range stanzas("templates.dat") {
		templates[t["Name"]] = t
	}
	var answers []answer
	for _, q := range slices.Concat(stanzas("config.dat"), stanzas("passwords.dat")) {
		template := templates[q["Template"]]
		text, answered := q["Value"]
		if !answered {
			text = template["Default"]
		}
		for owner := range strings.SplitSeq(q["Owners"], ", ") {
			if kind := template["Type"]; owner != "" && kind != "title" && kind != "text" && kind != "note" {
				answers = append(answers, answer{owner, q["Name"], kind, text})
			}
		}
	}
	return answers
}

func store(ctx context.Context, env *function.Env, selections string) error {
	result, err := env.Proc.Check(ctx, proc.Command{Argv: []string{"debconf-set-selections"}, Stdin: strings.NewReader(selections)})
	if err == nil && strings.Contains(result.Stderr, "skipping line") { // it exits with 0 all the same
		return fmt.Errorf("debconf-set-selections: %s", strings.TrimSpace(result.Stderr))
	}
	return err
}

func (a answer) check() error {
	if len(strings.Fields(a.owner+" "+a.question+" "+a.kind)) != 3 {
		return fmt.Errorf("the package, question and type of %q must each be one word", a.question)
	}
	if linefile.OneLine(a.text) != nil || strings.HasSuffix(a.text, `\`) {
		return fmt.Errorf("the answer to %s must be a single line that does not end in a backslash", a.question)
	}
	return nil
}

func download(ctx context.Context, env *function.Env, url, saltenv string) (string, error) {
	location, err := files.Locate(url, env.SaltenvOr(saltenv))
	if err != nil {
		return "", err
	}
	data, err := env.Files.FetchAll(ctx, location, files.Download{Opts: env.Opts})
	return linefile.Join(linefile.Split(source.Decode(data))), err
}

// SetFile sets the answers in the file at url.
func SetFile(ctx context.Context, env *function.Env, url, saltenv string) error {
	selections, err := download(ctx, env, url, saltenv)
	if err != nil {
		return err
	}
	return store(ctx, env, selections)
}

type selectionArgs struct {
	FetchEmpty bool `arg:"fetchempty" default:"true" doc:"Include empty answers."`
}

func allSelections(_ context.Context, _ *function.Env, a selectionArgs) (map[string][][]string, error) {
	byOwner := map[string][][]string{}
	for _, found := range stored() {
		if found.kind == "password" {
			found.text = ""
		}
		if a.FetchEmpty || found.text != "" {
			byOwner[found.owner] = append(byOwner[found.owner], []string{found.question, found.kind, found.text})
		}
	}
	return byOwner, nil
}

type named struct {
	Name string `arg:"name,required,alias=package" doc:"The package."`
}

func show(ctx context.Context, env *function.Env, a named) (value.Value, error) {
	all, err := allSelections(ctx, env, selectionArgs{true})
	return value.DictFrom(all).Get(a.Name), err
}

func answerText(kind string, v value.Value) string {
	if kind == "boolean" {
		var yes bool
		_ = bind.Convert(&yes, v) // anything converts to a bool
		return fmt.Sprint(yes)
	}
	if v == nil {
		return ""
	}
	return strings.TrimSpace(value.Str(v))
}

func set(ctx context.Context, env *function.Env, a struct {
	named
	Question string      `arg:"question,required" doc:"The question."`
	Type     string      `arg:"type,required" doc:"Its type, such as string or boolean."`
	Value    value.Value `arg:"value,required" doc:"The answer."`
	Extra    []string    `arg:"*" doc:"More words of the answer."`
}) (bool, error) {
	given := answer{a.Name, a.Question, a.Type, strings.Join(append([]string{answerText(a.Type, a.Value)}, a.Extra...), " ")}
	if err := given.check(); err != nil {
		return false, err
	}
	return true, store(ctx, env, given.String()+"\n")
}

func holds(have []answer, wanted answer) bool {
	return slices.ContainsFunc(have, func(a answer) bool {
		return a.owner == wanted.owner && a.question == wanted.question && a.text == wanted.text
	})
}

func setState(_ context.Context, env *function.Env, a struct {
	named
	Data *value.Dict `arg:"data,required" doc:"Each question, with a dict of its type and value."`
}) (function.Plan, error) {
	have, would, did := stored(), value.NewDict(), value.NewDict()
	var comment, selections string
	for _, key := range a.Data.Keys() {
		entry := a.Data.Dict(key)
		if !entry.Has("type") || !entry.Has("value") {
			return function.Refused("%s needs a type and a value", value.Str(key)), nil
		}
		wanted := answer{a.Name, value.Str(key), entry.Text("type"), answerText(entry.Text("type"), entry.Get("value"))}
		if err := wanted.check(); err != nil {
			return function.Plan{}, err
		}
		if holds(have, wanted) {
			comment += wanted.question + " "
			continue
		}
		if selections += wanted.String() + "\n"; wanted.kind == "password" {
			wanted.text = "(password hidden)"
		}
		would.Set(key, "New value: "+wanted.text)
		did.Set(key, wanted.text)
	}
	if selections == "" {
		return function.Unchanged("All specified answers are already set"), nil
	}
	if comment != "" {
		comment = "Unchanged answers: " + comment
	}
	return function.Pending(comment, would, func(ctx context.Context) (function.Outcome, error) {
		if err := store(ctx, env, selections); err != nil {
			return function.Failed("Some settings failed to be applied: %v", err), nil
		}
		return function.Done(comment, did), nil
	}), nil
}

func setFileState(ctx context.Context, env *function.Env, a struct {
	named
	Source   string `arg:"source,required" doc:"The URL of a file for debconf-set-selections."`
	Template string `arg:"template" doc:"The engine to render it with."`
	fetch.Variables
}) (function.Plan, error) {
	selections, err := download(ctx, env, a.Source, "")
	if err = cmp.Or(a.Check(), err); err == nil && a.Template != "" {
		selections, err = fetch.RenderText(ctx, env, selections, env.SaltenvOr(""), a.Template, a.Over(nil))
	}
	if err != nil {
		return function.Plan{}, err
	}
	have := stored()
	changes := value.NewDict()
	for i, line := range linefile.Split(strings.ReplaceAll(selections, "\\\n", "")) {
		switch wanted := parseSelection(line); {
		case wanted.owner == "" || wanted.owner[0] == '#':
		case wanted.kind == "":
			return function.Refused("%s, line %d: expected a package, a question, a type and an answer", a.Source, i+1), nil
		case wanted.kind != "seen" && !holds(have, wanted):
			changes.Set(wanted.question, "set")
		}
	}
	if changes.Len() == 0 {
		return function.Unchanged("All specified answers are already set"), nil
	}
	return function.Pending("Debconf selections would have been set.", nil, func(ctx context.Context) (function.Outcome, error) {
		if err := store(ctx, env, selections); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Debconf selections were set.", changes), nil
	}), nil
}
