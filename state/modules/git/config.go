package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

// scope says whose settings are meant.
type scope struct {
	Repo localfs.Path `arg:"repo,alias=cwd" doc:"The repository."`
	runAs
	Global bool `arg:"global,keyword" doc:"The user's own settings, in place of a repository's."`
	reporting
}

func (s scope) config(ctx context.Context, env *function.Env, args ...string) (string, error) {
	r, where := repository{env: env, dir: string(s.Repo), user: s.User}, "--local"
	if s.Global {
		r, where = r.outside(), "--global"
	} else if s.Repo == "" {
		return "", errors.New("Non-global config options require the 'repo' argument to be set")
	}
	return r.run(ctx, append([]string{"config", where}, args...)...)
}

// query returns the records that git prints, or nil if it finds none.
func (s scope) query(ctx context.Context, env *function.Env, option string, operands ...string) ([]string, error) {
	out, err := s.config(ctx, env, append([]string{"--null", option, "--"}, operands...)...)
	if saidNo(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00"), nil
}

// values asks git only if the setting does not plainly have the expected ones.
func (s scope) values(ctx context.Context, env *function.Env, key string, expected []string) ([]string, error) {
	r := repository{env: env, dir: string(s.Repo), user: s.User}
	var plain []string
	if s.Global {
		plain = r.globalValues(key)
	} else if s.Repo != "" {
		plain = plainValues(r.plainLines(r.dir, ".git", "config"), key)
	}
	if plain != nil && slices.Equal(plain, expected) {
		return plain, nil
	}
	return s.query(ctx, env, "--get-all", key)
}

func listOrNone(values []string) value.Value {
	if values == nil {
		return nil
	}
	return value.Strings(values)
}

type settingKey struct {
	Key string `arg:"key,required" doc:"The setting."`
}

func configGet(ctx context.Context, env *function.Env, a struct {
	settingKey
	scope
	All bool `arg:"all,keyword" doc:"Return a list of all its values."`
},
) (value.Value, error) {
	values, err := a.query(ctx, env, "--get-all", a.Key)
	if a.All || values == nil {
		return listOrNone(values), err
	}
	return values[len(values)-1], nil
}

type valueFilter struct {
	ValueRegex []string `arg:"value_regex" doc:"Only the values that match this."`
}

func configGetMatching(ctx context.Context, env *function.Env, a struct {
	settingKey
	valueFilter
	scope
}) (map[string][]string, error) {
	records, err := a.query(ctx, env, "--get-regexp", append([]string{a.Key}, a.ValueRegex...)...)
	found := map[string][]string{}
	for _, record := range records {
		key, text, _ := strings.Cut(record, "\n")
		found[key] = append(found[key], text)
	}
	return found, err
}

func configUnset(ctx context.Context, env *function.Env, a struct {
	settingKey
	valueFilter
	scope
	All bool `arg:"all,keyword" doc:"Allow removing several values."`
}) (bool, error) {
	operands := append([]string{a.Key}, a.ValueRegex...)
	values, err := a.query(ctx, env, "--get-all", operands...)
	switch {
	case err != nil:
		return false, err
	case values == nil:
		return false, fmt.Errorf("Key '%s' does not exist", a.Key)
	case len(values) > 1 && !a.All:
		return false, fmt.Errorf("Multiple values exist for key '%s'", a.Key)
	}
	_, err = a.config(ctx, env, append([]string{"--unset-all", "--"}, operands...)...)
	return err == nil, err
}

type settingValues struct {
	Value    *string     `arg:"value" doc:"Its value."`
	Multivar value.Value `arg:"multivar" doc:"Several values, as a list or parted by commas."`
}

func (v settingValues) wanted() (values []string, shown string, err error) {
	switch items, isList := value.Items(v.Multivar); {
	case (v.Value == nil) == !value.Truthy(v.Multivar):
		return nil, "", errors.New("Give one of 'value' and 'multivar'")
	case v.Value != nil:
		return []string{*v.Value}, "'" + *v.Value + "'", nil
	case isList:
		values = value.Texts(items)
	default:
		values = strings.Split(value.Str(v.Multivar), ",")
	}
	return values, value.Repr(value.Strings(values)), nil
}

func (s scope) set(ctx context.Context, env *function.Env, key string, values []string, add bool) error {
	for i, text := range values {
		option := "--replace-all"
		if add || i > 0 {
			option = "--add"
		}
		if _, err := s.config(ctx, env, option, "--", key, text); err != nil {
			return err
		}
	}
	return nil
}

func configSet(ctx context.Context, env *function.Env, a struct {
	settingKey
	settingValues
	scope
	Add bool `arg:"add,keyword" doc:"Add to its values, instead of replacing them."`
},
) ([]string, error) {
	values, _, err := a.wanted()
	if err == nil {
		err = a.set(ctx, env, a.Key, values, a.Add)
	}
	if err != nil {
		return nil, err
	}
	return a.query(ctx, env, "--get-all", a.Key)
}

func planConfigSet(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"The setting."`
	settingValues
	scope
},
) (function.Plan, error) {
	wanted, shown, invalid := a.wanted()
	current, err := a.values(ctx, env, a.Name, wanted)
	if err = cmp.Or(invalid, err); err != nil {
		return function.Plan{}, err
	}
	subject, verb := "'"+a.Name+"'", "set to "
	if a.Global {
		subject = "Global key " + subject
	}
	if slices.Equal(current, wanted) {
		return function.Unchanged("%s is already set to %s", subject, shown), nil
	} else if current == nil {
		verb = "added as "
	}
	change := value.NewDict("old", listOrNone(current), "new", value.Strings(wanted))
	return function.Pending(subject+" would be "+verb+shown, change, func(ctx context.Context) (function.Outcome, error) {
		if err := a.set(ctx, env, a.Name, wanted, false); err != nil {
			return function.Outcome{}, fmt.Errorf("Failed to set '%s' to %s: %w", a.Name, shown, err)
		}
		return function.Done(subject+" was "+verb+shown, value.NewDict(a.Name, change)), nil
	}), nil
}

func planConfigUnset(ctx context.Context, env *function.Env, a struct {
	Name       string   `arg:"name,required" doc:"A regex for the whole of the settings' names."`
	ValueRegex []string `arg:"value_regex" doc:"Remove only the values that match this."`
	scope
	All bool `arg:"all" doc:"Allow removing several values of one setting."`
},
) (function.Plan, error) {
	pattern := "^" + strings.TrimRight(strings.TrimLeft(a.Name, "^"), "$") + "$"
	records, err := a.query(ctx, env, "--get-regexp", append([]string{pattern}, a.ValueRegex...)...)
	if records == nil {
		return function.Unchanged("No matching keys are set"), err
	}
	matches := value.NewDict()
	for _, record := range records {
		key, text, _ := strings.Cut(record, "\n")
		if matches.Has(key) && !a.All {
			return function.Refused("Multivar(s) matched by the key expression (set 'all' to True to force removal): %s", key), nil
		}
		matches.Set(key, value.NewList(append(value.Listify(matches.Get(key)), text)...))
	}
	return function.Pending(fmt.Sprintf("%d key(s) would have value(s) unset", matches.Len()), matches, func(ctx context.Context) (function.Outcome, error) {
		for _, key := range value.Texts(matches.Keys()) {
			if _, err := a.config(ctx, env, append([]string{"--unset-all", "--", key}, a.ValueRegex...)...); err != nil {
				return function.Outcome{}, fmt.Errorf("Failed to unset '%s': %w", key, err)
			}
		}
		return function.Done("Value(s) successfully unset", matches), nil
	}), nil
}
