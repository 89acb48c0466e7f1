package iptables

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/value"
)

func currentRules(ctx context.Context, env *function.Env, a inFamily) (*value.Dict, error) {
	text, err := table{env: env, family: a.Family}.dump(ctx)
	if err != nil {
		return nil, err
	}
	return parseSaved(text)
}

type savedArgs struct {
	File string `arg:"conf_file" doc:"The file; by default, the system's."`
	inFamily
}

func savedRules(_ context.Context, env *function.Env, a savedArgs) (*value.Dict, error) {
	file, err := table{env: env, family: a.Family}.savedFile(a.File)
	if err != nil {
		return nil, err
	}
	text, err := localfs.ReadText(file)
	if err != nil {
		return nil, err
	}
	return parseSaved(text)
}

// parseSaved turns the output of iptables-save into Salt's dict of tables, chains and rules.
func parseSaved(text string) (*value.Dict, error) {
	tables, chains := value.NewDict(), value.NewDict()
	for i, line := range linefile.Split(text) {
		switch {
		case strings.HasPrefix(line, "*"):
			chains = value.NewDict()
			tables.Set(line[1:], chains)
		case strings.HasPrefix(line, ":"):
			fields := append(strings.Fields(line[1:]), "", "", "")
			packets, size, _ := strings.Cut(strings.Trim(fields[2], "[]"), ":")
			chains.Set(fields[0], value.NewDict(
				"policy", fields[1], "packet count", packets, "byte count", size,
				"rules", value.NewList(), "rules_comment", value.NewDict(),
			))
		case strings.HasPrefix(line, "-A "):
			words, err := proc.Split(line)
			if err != nil || len(words) < 2 || !chains.Has(words[1]) {
				return nil, fmt.Errorf("line %d is no rule of a chain that is declared above it", i+1)
			}
			chain, rule := chains.Dict(words[1]), parseRule(words[2:])
			chain.Set("rules", value.NewList(append(value.Listify(chain.Get("rules")), rule)...))
			if comments := value.Listify(rule.Get("comment")); len(comments) > 0 {
				chain.Dict("rules_comment").Set(comments[0], rule)
			}
		}
	}
	return tables, nil
}

// parseRule gives each option a list of its values. One that is negated begins with "! ".
func parseRule(words []string) *value.Dict {
	keys := map[string]string{
		"-p": "protocol", "-s": "source", "-d": "destination", "-j": "jump", "-g": "goto", "-m": "match",
		"-i": "in-interface", "-o": "out-interface", "-f": "fragment",
		"--sport": "source_port", "--dport": "destination_port",
		"--sports": "source-ports", "--dports": "destination-ports",
	}
	rule := value.NewDict()
	for len(words) > 0 {
		var operands []string
		if words[0] == "!" && len(words) > 1 {
			operands, words = []string{"!"}, words[1:]
		}
		key := cmp.Or(keys[words[0]], strings.TrimLeft(words[0], "-"))
		end := 1
		if key == "comment" { // it may begin with a dash
			end = min(2, len(words))
		}
		for end < len(words) && words[end] != "!" && !strings.HasPrefix(words[end], "-") {
			end++
		}
		text := strings.Join(append(operands, words[1:end]...), " ")
		rule.Set(key, value.NewList(append(value.Listify(rule.Get(key)), text)...))
		words = words[end:]
	}
	return rule
}
