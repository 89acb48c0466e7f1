package file

import (
	"context"
	"strings"

	"salt/state/function"
)

// attributes returns a file's chattr letters.
func attributes(ctx context.Context, env *function.Env, path string) (string, error) {
	out, err := env.Proc.Output(ctx, "lsattr", "-d", "--", path)
	letters, _, _ := strings.Cut(out, " ")
	return without(letters, "-"), err
}

func without(letters, unwanted string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(unwanted, r) {
			return -1
		}
		return r
	}, letters)
}

// attributeChanges never removes the letters that the file system sets and chattr cannot.
func attributeChanges(current, wanted string) (added, removed string) {
	return without(wanted, current), without(current, wanted+"eEINVhXZ")
}

func setAttributes(ctx context.Context, env *function.Env, path string, want func(current string) string) error {
	current, err := attributes(ctx, env, path)
	if err != nil {
		return err
	}
	added, removed := attributeChanges(current, want(current))
	argv := []string{"chattr"}
	if added != "" {
		argv = append(argv, "+"+added)
	}
	if removed != "" {
		argv = append(argv, "-"+removed)
	}
	if len(argv) > 1 {
		_, err = env.Proc.Output(ctx, append(argv, path)...)
	}
	return err
}
