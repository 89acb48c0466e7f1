package pillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/extension"
	"salt/state/match"
	"salt/state/proc"
	"salt/state/render"
	"salt/state/source"
	"salt/state/value"
	"salt/state/yaml"
)

// Kind is one kind of ext_pillar. It gets what the config says under its name, and the pillar so
// far. What it returns is merged over that; an error stops state runs.
type Kind func(ctx context.Context, k *Compilation, config value.Value, sofar *value.Dict) (*value.Dict, error)

// Register adds a kind of ext_pillar. Call it before the first Compile.
func (c *Compiler) Register(name string, kind Kind) { c.kinds[name] = kind }

func builtinKinds() map[string]Kind {
	return map[string]Kind{
		"cmd_yaml":   commandKind(true, yaml.Load),
		"cmd_json":   commandKind(false, func(text string) (value.Value, error) { return value.ParseJSON([]byte(text)) }),
		"file_tree":  fileTree,
		"stack":      stack,
		"nodegroups": nodegroups,
		"gpg":        decryptAll,
		"vault":      fromVault,
	}
}

func (k *Compilation) external(data *value.Dict) *value.Dict {
	for _, entry := range k.External {
		for key, config := range entry.All() {
			name := value.Str(key)
			if slices.Contains(k.Excluded, name) {
				continue
			}
			if more, err := k.runKind(name, config, data); errors.Is(err, extension.ErrNoPillar) {
				hint := cmp.Or(source.Suggestion(name, slices.Sorted(maps.Keys(k.kinds))), " If it is in _pillar, run saltutil.sync_pillar; if it is Python Salt's, set python_salt.")
				k.report("Failed to load ext_pillar %s: this kind is not supported.%s", name, hint)
			} else if err != nil {
				k.conceal("Failed to load ext_pillar "+name, err)
			} else {
				data = k.merge(data, more)
			}
		}
	}
	return data
}

// runKind prefers a custom pillar to a built-in one of its name, and that to Python Salt's.
func (k *Compilation) runKind(name string, config value.Value, sofar *value.Dict) (*value.Dict, error) {
	args, keywords := splitConfig(config)
	if config == nil {
		args = []value.Value{nil} // Salt passes even that
	}
	data, err := extension.Pillar(k.ctx, k.Env, name, sofar, args, keywords)
	if !errors.Is(err, extension.ErrNoPillar) {
		return data, err
	}
	kind := k.kinds[name]
	if lent := extension.Lent(k.Env.Host, extension.Pillars, name, kind != nil); lent != nil {
		return lent.Pillar(k.ctx, k.Env, sofar, args, keywords)
	}
	if kind == nil {
		return nil, err
	}
	return kind(k.ctx, k, config, sofar)
}

// splitConfig splits an ext_pillar's config as Salt passes it: a dict as keywords, and anything else by position.
func splitConfig(config value.Value) ([]value.Value, *value.Dict) {
	if keywords, ok := config.(*value.Dict); ok {
		return nil, keywords
	} else if config == nil {
		return nil, nil
	}
	return value.Listify(config), nil
}

const commandTimeout = 5 * time.Minute

// commandKind runs a command and reads its output. A command often has nothing for a minion and
// says so by failing, so as in Salt that is only logged.
func commandKind(shell bool, parse func(string) (value.Value, error)) Kind {
	return func(ctx context.Context, k *Compilation, config value.Value, _ *value.Dict) (*value.Dict, error) {
		if keywords, ok := config.(*value.Dict); ok {
			config = keywords.Get("command")
		}
		line, ok := config.(string)
		if !ok {
			return nil, errors.New("give the command as text")
		} else if k.Env.Inert {
			return nil, nil
		}
		argv, err := commandFor(line, k.Env.ID, shell)
		if err != nil {
			return nil, err
		}
		result, err := k.Env.Proc.Run(ctx, proc.Command{Argv: argv, Timeout: commandTimeout})
		if err != nil {
			return nil, err
		} else if result.TimedOut {
			return nil, fmt.Errorf("'%s' did not end within %v", line, commandTimeout)
		} else if result.Exit != 0 {
			k.faults = append(k.faults, fmt.Errorf("the ext_pillar command '%s' exited with %d: %s", line, result.Exit, strings.TrimSpace(result.Stderr)))
		}
		if strings.TrimSpace(result.Stdout) == "" {
			return nil, nil
		}
		parsed, err := parse(result.Stdout)
		data, isDict := parsed.(*value.Dict)
		if err == nil && !isDict && value.Truthy(parsed) {
			err = fmt.Errorf("it is a %s, not a dict", value.TypeName(parsed))
		}
		if err != nil {
			return nil, fmt.Errorf("the output of '%s': %w", line, err)
		}
		return data, nil
	}
}

// commandFor puts the minion's id in place of %s. A minion chooses its id, so that must never be read as shell code.
func commandFor(line, id string, shell bool) ([]string, error) {
	if shell {
		if strings.Contains(line, "%s") && proc.Quote(id) != id {
			return nil, fmt.Errorf("the minion id %q has characters that the shell would interpret", id)
		}
		return []string{"/bin/sh", "-c", strings.ReplaceAll(line, "%s", id)}, nil
	}
	argv, err := proc.Split(line)
	if err == nil && len(argv) == 0 {
		err = errors.New("the command is empty")
	}
	for i := range argv {
		argv[i] = strings.ReplaceAll(argv[i], "%s", id)
	}
	return argv, err
}

// groups lists the nodegroups that the minion is in.
func (k *Compilation) groups() []string {
	var names []string
	minion := match.Minion{ID: k.Env.ID, Grains: k.Env.GrainSource.All}
	for _, name := range value.Texts(k.Nodegroups.Keys()) {
		target, err := match.Compile("nodegroup", name, match.Options{Nodegroups: k.Nodegroups})
		var matches bool
		if err == nil {
			matches, err = target.Test(minion)
		}
		if err != nil {
			k.faults = append(k.faults, err)
		} else if matches {
			names = append(names, name)
		}
	}
	return names
}

func nodegroups(_ context.Context, k *Compilation, config value.Value, _ *value.Dict) (*value.Dict, error) {
	var a struct {
		Key string `arg:"pillar_name" default:"nodegroups"`
	}
	args, keywords := splitConfig(config)
	err := bind.Arguments(&a, args, keywords)
	return value.NewDict(a.Key, value.Strings(k.groups())), err
}

func decryptAll(ctx context.Context, k *Compilation, _ value.Value, sofar *value.Dict) (*value.Dict, error) {
	// In place, since merging lists would keep each message beside its plain text.
	_, texts, err := render.Decrypt(ctx, k.Env, sofar)
	k.decrypted = append(k.decrypted, texts...)
	return nil, err
}
