package ssh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/linefile"
	"salt/state/source"
	"salt/state/value"
)

type authArgs struct {
	Name string `arg:"name,required" doc:"The key, alone or as a whole line; any name if source is given."`
	owned
	described
	Source string `arg:"source" doc:"The URL of a file of keys."`
	placed
}

// sourced returns the keys of the source file.
func (a authArgs) sourced(ctx context.Context, env *function.Env) (keys []authorization, _ error) {
	location, err := files.Locate(a.Source, env.SaltenvOr(""))
	if err != nil {
		return nil, err
	}
	data, err := env.Files.FetchAll(ctx, location, files.Download{Opts: env.Opts})
	if errors.Is(err, files.ErrNotFound) {
		return nil, fmt.Errorf("Failed to add the ssh key. Source file %s is missing", location)
	} else if err != nil {
		return nil, err
	}
	for i, line := range linefile.Split(source.Decode(data)) {
		if parseAuthorization(line).key != "" {
			key, err := described{Options: a.Options}.complete(line)
			if err != nil {
				return nil, fmt.Errorf("%s, line %d: %w", location, i+1, err)
			}
			keys = append(slices.DeleteFunc(keys, func(k authorization) bool { return k.key == key.key }), key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("No keys detected in %s. Is file properly formatted?", location)
	}
	return keys, nil
}

// wanted returns the state's keys, and the name by which it reports them.
func (a authArgs) wanted(ctx context.Context, env *function.Env) ([]authorization, string, error) {
	if a.Source != "" {
		keys, err := a.sourced(ctx, env)
		return keys, a.Name, err
	}
	key, err := a.complete(a.Name)
	return []authorization{key}, key.key, err
}

func (a authArgs) already(name string) string {
	return fmt.Sprintf("The authorized host key %s is already present for user %s", name, a.User)
}

// words gives a standing as Salt's verb, past participle and change.
func (s standing) words() (verb, deed, change string) {
	if s == differing {
		return "update", "updated", "Updated"
	}
	return "add", "added", "New"
}

func putAll(f keyFile, keys []authorization, unwanted []string) error {
	err := f.edit(func(lines []string) []string {
		for _, key := range keys {
			lines = key.put(lines)
		}
		return withoutKeys(lines, unwanted)
	})
	if err != nil {
		return fmt.Errorf("Failed to add the ssh key: %w", err)
	}
	return nil
}

func keyPresent(ctx context.Context, env *function.Env, a authArgs) (function.Plan, error) {
	keys, name, err := a.wanted(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	f, lines, err := a.open(a.User)
	if err != nil {
		return function.Plan{}, err
	}
	overall, comment := agreeing, ""
	for _, key := range keys {
		if s := key.standing(lines); s != agreeing {
			verb, _, _ := s.words()
			if comment += "Set to " + verb + ": " + key.key + "\n"; overall != differing {
				overall = s
			}
		}
	}
	_, deed, change := overall.words()
	switch {
	case overall == agreeing && a.Source != "" && env.Test:
		return function.Unchanged("All host keys in file %s are already present", a.Source), nil
	case overall == agreeing:
		return function.Unchanged("%s", a.already(name)), nil
	case a.Source == "":
		comment = fmt.Sprintf("Key %s for user %s is set to be %s", name, a.User, deed)
	}
	return function.Pending(comment, nil, func(context.Context) (function.Outcome, error) {
		if err := putAll(f, keys, nil); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(fmt.Sprintf("The authorized host key %s for user %s was %s", name, a.User, deed), value.NewDict(name, change)), nil
	}), nil
}

func keyAbsent(ctx context.Context, env *function.Env, a authArgs) (function.Plan, error) {
	a.described = described{Enc: "ssh-rsa"} // only the key itself matters
	keys, name, err := a.wanted(ctx, env)
	if err != nil && (a.Source != "" || name == "" || strings.Contains(strings.TrimSpace(a.Name), "\n")) {
		return function.Plan{}, err
	}
	f, lines, err := a.open(a.User)
	if err != nil {
		return function.Plan{}, err
	}
	var there []string
	var comment string
	for _, key := range keys {
		if key.standing(lines) != lacking {
			there, comment = append(there, key.key), comment+"Set to remove: "+key.key+"\n"
		}
	}
	switch {
	case len(there) == 0 && !env.Test:
		return function.Unchanged("Key not present"), nil
	case len(there) == 0 && a.Source != "":
		return function.Unchanged("All host keys in file %s are already absent", a.Source), nil
	case len(there) == 0:
		return function.Unchanged("Key is already absent"), nil
	case a.Source == "":
		comment = fmt.Sprintf("Key %s for user %s is set for removal", name, a.User)
	}
	return function.Pending(comment, nil, func(context.Context) (function.Outcome, error) {
		if err := f.edit(func(lines []string) []string { return withoutKeys(lines, there) }); err != nil {
			return function.Failed("Key not removed: %v", err), nil
		}
		return function.Done("Key removed", value.NewDict(name, "Removed")), nil
	}), nil
}

type manageArgs struct {
	authArgs
	Keys []string `arg:"ssh_keys,required" doc:"The keys, each alone or as a whole line."`
}

func (a manageArgs) wanted(ctx context.Context, env *function.Env) (keys []authorization, err error) {
	if a.Source != "" {
		return a.sourced(ctx, env)
	}
	if a.Keys == nil {
		// A pillar key that came out as None must not lock everybody out.
		return nil, errors.New("ssh_keys must be a list; write [] to remove every key")
	}
	for _, text := range a.Keys {
		key, err := a.complete(text)
		if err != nil {
			return nil, err
		}
		keys = append(slices.DeleteFunc(keys, func(k authorization) bool { return k.key == key.key }), key)
	}
	return keys, nil
}

func manageKeys(ctx context.Context, env *function.Env, a manageArgs) (function.Plan, error) {
	keys, err := a.wanted(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	f, lines, err := a.open(a.User)
	if err != nil {
		return function.Plan{}, err
	}
	changes := value.NewDict()
	var unwanted, would, did []string
	for _, line := range lines {
		if key := parseAuthorization(line).key; key != "" && !slices.ContainsFunc(keys, func(k authorization) bool { return k.key == key }) {
			unwanted, would = append(unwanted, key), append(would, key+" Key set for removal")
			changes.Set(key, "Key removed")
		}
	}
	for _, key := range keys {
		if s := key.standing(lines); s == agreeing {
			would, did = append(would, a.already(key.key)), append(did, a.already(key.key))
		} else {
			_, deed, change := s.words()
			would = append(would, fmt.Sprintf("Key %s for user %s is set to be %s", key.key, a.User, deed))
			changes.Set(key.key, change)
		}
	}
	if changes.Len() == 0 {
		return function.Unchanged("%s", strings.Join(did, "\n")), nil
	}
	return function.Pending(strings.Join(would, "\n"), nil, func(context.Context) (function.Outcome, error) {
		if err := putAll(f, keys, unwanted); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(strings.Join(did, "\n"), changes), nil
	}), nil
}
