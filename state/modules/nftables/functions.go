package nftables

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/internal/firewall"
	"salt/state/proc"
	"salt/state/value"
)

func functions() []function.Function {
	return []function.Function{
		function.Query("version", "Return the version of nft.", version),
		function.Query("build_rule", "Return the words of a rule, or with full the whole command.", buildText),
		function.Query("list_tables", "Describe the tables of a family.", listTables),
		function.Query("get_rules", "Return the text of each table of a family.", getRules),
		function.Query("get_saved_rules", "List the lines that are saved for the next boot.", savedRules),
		function.Query("get_policy", "Return the policy of a chain, or None.", getPolicy),
		function.Query("check_table", "Say whether a table exists.", checkTable),
		function.Query("check_chain", "Say whether a chain exists.", checkChain),
		function.Query("check", "Say whether a chain has a rule.", checkRule),
		function.Query("get_rule_handle", "Return the handle of a rule.", ruleHandle),
		function.Define("new_table", "Make a table.", newTable),
		function.Define("delete_table", "Remove a table.", deleteTable),
		function.Define("new_chain", "Make a chain.", newChain),
		function.Define("delete_chain", "Remove an empty chain.", deleteChain),
		function.Define("append", "Add a rule to the end of a chain.", appendRule),
		function.Define("insert", "Add a rule before another, or first.", insertRule),
		function.Define("delete", "Delete a rule, by its words or its handle.", deleteRule),
		function.Define("flush", "Empty a chain or a table.", flush),
		function.Define("set_policy", "Set the policy of a chain that has a hook.", setPolicy),
		function.Define("save", "Save all rules for the next boot, and return them.", save),
	}
}

func report(result bool, comment string) *value.Dict {
	return value.NewDict("comment", comment, "result", result)
}

// outcome is the report of a change.
func outcome(comment string, err error) (*value.Dict, error) {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		return report(false, strings.TrimSpace(exit.Stderr)), nil
	}
	return report(true, comment), err
}

func (t table) subject(chain string) string {
	if chain == "" {
		return "table " + t.name
	}
	return "chain " + chain + " in table " + t.name
}

// sentence names a chain or the table, and says something of it.
func (t table) sentence(chain, predicate string) string {
	subject := t.subject(chain)
	return strings.ToUpper(subject[:1]) + subject[1:] + " in family " + t.family + " " + predicate
}

func existence(exists bool) string {
	if exists {
		return "exists"
	}
	return "does not exist"
}

func (t table) check(ctx context.Context, chain string) (*value.Dict, error) {
	found, err := t.list(ctx, chain)
	return report(found.exists, t.sentence(chain, existence(found.exists))), err
}

func version(ctx context.Context, env *function.Env, _ function.NoArgs) (string, error) {
	out, err := env.Proc.Output(ctx, "nft", "--version")
	return append(strings.Fields(out), "", "")[1], err
}

func buildText(_ context.Context, env *function.Env, a struct {
	inTable
	Chain    string `arg:"chain" doc:"With full, the chain."`
	Command  string `arg:"command" doc:"With full, add, insert or delete."`
	Position *int   `arg:"position" doc:"With insert, a rule's handle."`
	Full     bool   `arg:"full" doc:"Return the whole command."`
	inFamily
	ruleOptions
}) (*value.Dict, error) {
	t := table{env, a.Table, a.Family}
	text, err := a.build(t)
	if a.Full {
		if a.Chain == "" || a.Command == "" {
			return report(false, "A chain and a command need to be specified"), err
		}
		text = t.show(strings.ToLower(a.Command), a.Chain, a.Position, text)
	}
	return value.NewDict("comment", "Successfully built rule", "rule", text, "result", true), err
}

func listTables(ctx context.Context, env *function.Env, a inFamily) (tables []*value.Dict, _ error) {
	kind, err := table{family: a.Family}.kind()
	if err != nil {
		return nil, err
	}
	out, err := env.Proc.Output(ctx, "nft", "--json", "list", "tables", kind)
	if err != nil {
		return nil, err
	}
	parsed, err := value.ParseJSON([]byte(out))
	items, _ := value.Child(parsed, "nftables")
	for _, item := range value.Listify(items) {
		if entry, _ := item.(*value.Dict); entry.Has("table") {
			tables = append(tables, entry.Dict("table"))
		}
	}
	return tables, err
}

func getRules(ctx context.Context, env *function.Env, a inFamily) (texts []string, _ error) {
	tables, err := listTables(ctx, env, a)
	for _, one := range tables {
		text, err := table{env, one.Text("name"), a.Family}.run(ctx, "--numeric list table", "")
		if err != nil {
			return nil, err
		}
		texts = append(texts, strings.TrimSpace(text))
	}
	return texts, err
}

func savedRules(_ context.Context, _ *function.Env, a struct {
	File string `arg:"conf_file" default:"/etc/nftables" doc:"The file."`
}) (rules []string, _ error) {
	text, err := localfs.ReadText(savedFile(a.File))
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			rules = append(rules, line)
		}
	}
	return rules, err
}

func save(ctx context.Context, env *function.Env, a struct {
	File string `arg:"filename" doc:"The file; /etc/nftables by default."`
	inFamily
}) (string, error) {
	file, err := stateArgs{inFamily: a.inFamily}.target(env).Save(ctx, a.File)
	if err != nil {
		return "", err
	}
	return localfs.ReadText(file)
}

type wholeTable struct {
	Table string `arg:"table,required" doc:"The table."`
	inFamily
}

func (a wholeTable) open(env *function.Env) table { return table{env, a.Table, a.Family} }

func checkTable(ctx context.Context, env *function.Env, a wholeTable) (*value.Dict, error) {
	return a.open(env).check(ctx, "")
}

func newTable(ctx context.Context, env *function.Env, a wholeTable) (*value.Dict, error) {
	t := a.open(env)
	return outcome(t.sentence("", "created"), t.do(ctx, "add table", ""))
}

func deleteTable(ctx context.Context, env *function.Env, a wholeTable) (*value.Dict, error) {
	t := a.open(env)
	return outcome(t.sentence("", "deleted"), t.do(ctx, "delete table", ""))
}

type inChain struct {
	inTable
	Chain string `arg:"chain,required" doc:"The chain."`
}

func (c inChain) open(env *function.Env, f inFamily) table { return table{env, c.Table, f.Family} }

type chainArgs struct {
	inChain
	inFamily
}

func checkChain(ctx context.Context, env *function.Env, a chainArgs) (*value.Dict, error) {
	return a.open(env, a.inFamily).check(ctx, a.Chain)
}

func newChain(ctx context.Context, env *function.Env, a struct {
	inChain
	hooking
	inFamily
}) (*value.Dict, error) {
	t := a.open(env, a.inFamily)
	return outcome(t.sentence(a.Chain, "created"), a.addChain(ctx, t, a.Chain))
}

func deleteChain(ctx context.Context, env *function.Env, a chainArgs) (*value.Dict, error) {
	t := a.open(env, a.inFamily)
	return outcome(t.sentence(a.Chain, "deleted"), t.RemoveChain(ctx, a.Chain))
}

func getPolicy(ctx context.Context, env *function.Env, a chainArgs) (value.Value, error) {
	policy, err := a.open(env, a.inFamily).Policy(ctx, a.Chain)
	if policy == "" {
		return nil, err
	}
	return policy, err
}

func setPolicy(ctx context.Context, env *function.Env, a struct {
	inChain
	Policy string `arg:"policy,required" doc:"accept or drop."`
	inFamily
}) (function.Result, error) {
	return env.Succeeded(a.open(env, a.inFamily).SetPolicy(ctx, a.Chain, a.Policy))
}

func flush(ctx context.Context, env *function.Env, a struct {
	inTable
	Chain string `arg:"chain" doc:"The chain; by default all."`
	inFamily
}) (*value.Dict, error) {
	t := table{env, a.Table, a.Family}
	return outcome("Flushed rules from "+t.subject(a.Chain)+" in family "+a.Family+".", t.Flush(ctx, a.Chain))
}

type typedRule struct {
	inChain
	Text string `arg:"rule,required" doc:"The rule, in nft's words."`
	inFamily
}

func (a typedRule) handles(ctx context.Context, env *function.Env) ([]string, error) {
	return a.open(env, a.inFamily).handles(ctx, firewall.Rule{Chain: a.Chain, Words: []string{a.Text}})
}

func checkRule(ctx context.Context, env *function.Env, a typedRule) (*value.Dict, error) {
	handles, err := a.handles(ctx, env)
	where := a.open(env, a.inFamily).subject(a.Chain)
	exists := len(handles) > 0
	return report(exists, fmt.Sprintf("Rule %s in %s in family %s %s", a.Text, where, a.Family, existence(exists))), err
}

func ruleHandle(ctx context.Context, env *function.Env, a typedRule) (*value.Dict, error) {
	handles, err := a.handles(ctx, env)
	if len(handles) == 0 {
		return report(false, "Could not find rule "+a.Text), err
	}
	return value.NewDict("result", true, "handle", handles[0]), err
}

type placedRule struct {
	inChain
	Position *int   `arg:"position" doc:"A rule's handle."`
	Text     string `arg:"rule" doc:"The rule, in nft's words."`
	inFamily
}

func (a placedRule) change(
	ctx context.Context, env *function.Env, operation firewall.Operation, deed string,
) (*value.Dict, error) {
	t := a.open(env, a.inFamily)
	rule := firewall.Rule{Chain: a.Chain, Position: a.Position, Words: []string{a.Text}}
	where := fmt.Sprintf("%s in family %s", t.subject(a.Chain), a.Family)
	if a.Text == "" && (operation != firewall.Delete || a.Position == nil) {
		return report(false, "Rule needs to be specified"), nil
	}
	changed, err := t.Change(ctx, operation, rule)
	if err == nil && !changed {
		obstacle := existence(operation != firewall.Delete)
		return report(false, fmt.Sprintf("Rule %s in %s %s", a.Text, where, obstacle)), nil
	}
	return outcome(fmt.Sprintf(`%s rule "%s" %s.`, deed, a.Text, where), err)
}

func appendRule(ctx context.Context, env *function.Env, a typedRule) (*value.Dict, error) {
	placed := placedRule{inChain: a.inChain, Text: a.Text, inFamily: a.inFamily}
	return placed.change(ctx, env, firewall.Append, "Added")
}

func insertRule(ctx context.Context, env *function.Env, a placedRule) (*value.Dict, error) {
	return a.change(ctx, env, firewall.Insert, "Added")
}

func deleteRule(ctx context.Context, env *function.Env, a placedRule) (*value.Dict, error) {
	return a.change(ctx, env, firewall.Delete, "Deleted")
}
