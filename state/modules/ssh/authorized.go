package ssh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/value"
)

// authorization is one line of an authorized_keys file.
type authorization struct{ options, kind, key, comment string }

// String keeps the space before an empty comment, as Salt does, so that both leave the same file.
func (a authorization) String() string {
	return strings.TrimLeft(a.options+" "+a.kind+" "+a.key+" "+a.comment, " ")
}

func isKeyType(word string) bool {
	return !strings.Contains(word, "=") && slices.ContainsFunc([]string{"ssh-", "ecdsa-", "sk-", "rsa-sha2-"}, func(prefix string) bool {
		return strings.HasPrefix(word, prefix)
	})
}

// cutUnquoted splits text at the first of the separators that is not between quotes.
func cutUnquoted(text, separators string) (word, rest string) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch {
		case strings.HasPrefix(text[i:], `\"`):
			i++
		case text[i] == '"':
			quoted = !quoted
		case !quoted && strings.IndexByte(separators, text[i]) >= 0:
			return text[:i], strings.TrimLeft(text[i+1:], " \t")
		}
	}
	return text, ""
}

// parseAuthorization returns no key for a line that holds none.
func parseAuthorization(line string) (a authorization) {
	if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") {
		return a
	}
	if a.kind, line = cutUnquoted(line, " \t"); !isKeyType(a.kind) {
		a.options = a.kind
		a.kind, line = cutUnquoted(line, " \t")
	}
	if a.key, a.comment = cutUnquoted(line, " \t"); !isKeyType(a.kind) {
		return authorization{}
	}
	return a
}

func fullKeyType(kind string) (string, error) {
	switch kind {
	case "r", "rsa":
		return "ssh-rsa", nil
	case "d", "dsa", "dss":
		return "ssh-dss", nil
	case "e", "ecdsa":
		return "ecdsa-sha2-nistp256", nil
	case "ed25519":
		return "ssh-ed25519", nil
	}
	if !isKeyType(kind) || len(strings.Fields(kind)) != 1 {
		return "", fmt.Errorf("Incorrect encryption key type '%s'.", kind)
	}
	return kind, nil
}

// standing is how a key stands in a file, in the words of ssh.set_auth_key.
type standing string

const (
	lacking   standing = "new"
	differing standing = "replace"
	agreeing  standing = "no change"
)

func (a authorization) standing(lines []string) standing {
	found := lacking
	for _, line := range lines {
		if other := parseAuthorization(line); other == a {
			found = agreeing
		} else if other.key == a.key {
			return differing
		}
	}
	return found
}

func (a authorization) put(lines []string) []string {
	if a.standing(lines) == lacking {
		return append(lines, a.String())
	}
	for i, line := range lines {
		if other := parseAuthorization(line); other.key == a.key && other != a {
			lines[i] = a.String()
		}
	}
	return lines
}

func withoutKeys(lines, keys []string) []string {
	return slices.DeleteFunc(lines, func(line string) bool {
		key := parseAuthorization(line).key
		return key != "" && slices.Contains(keys, key)
	})
}

type owned struct {
	User string `arg:"user,required" doc:"The user."`
}

type placed struct {
	Config string `arg:"config" default:".ssh/authorized_keys" doc:"The file, within the home folder unless absolute; %u and %h are the user and home."`
	hashing
}

type described struct {
	Enc     string   `arg:"enc" default:"ssh-rsa" doc:"The key's type."`
	Comment string   `arg:"comment" doc:"The key's comment."`
	Options []string `arg:"options" doc:"Options for sshd, such as no-pty."`
}

var errInvalidKey = errors.New("Invalid public ssh key, most likely has spaces or invalid syntax")

// complete reads a key alone, a key and a comment, or a whole line, and fills in what that lacks.
func (d described) complete(text string) (a authorization, err error) {
	if a = parseAuthorization(text); a.key == "" {
		a.key, a.comment = cutUnquoted(strings.TrimSpace(text), " \t")
		a.kind, err = fullKeyType(d.Enc)
	}
	if a.options == "" {
		a.options = strings.Join(d.Options, ",")
	}
	if a.comment == "" {
		a.comment = strings.TrimSpace(d.Comment)
	}
	// A line that reads back differently would authorize something other than was meant.
	if err == nil && (!isBase64(a.key) || linefile.OneLine(a.String()) != nil || parseAuthorization(a.String()) != a) {
		err = errInvalidKey
	}
	return a, err
}

func listAuthorized(_ context.Context, _ *function.Env, a struct {
	owned
	placed
}) (*value.Dict, error) {
	_, lines, err := a.open(a.User)
	keys := value.NewDict()
	for _, line := range lines {
		if found := parseAuthorization(line); isBase64(found.key) {
			options := value.NewList()
			for rest := found.options; rest != ""; {
				var option string
				option, rest = cutUnquoted(rest, ",")
				options.Append(option)
			}
			keys.Set(found.key, value.NewDict("enc", found.kind, "comment", found.comment, "options", options, "fingerprint", a.fingerprint(found.key)))
		}
	}
	return keys, err
}

func (p placed) open(user string) (keyFile, []string, error) {
	f, err := locate(user, p.Config)
	if err != nil {
		return f, nil, err
	}
	lines, err := f.read()
	return f, lines, err
}

type keyed struct {
	Key string `arg:"key,required" doc:"The key, in base 64."`
}

func setAuthorized(_ context.Context, _ *function.Env, a struct {
	owned
	keyed
	described
	placed
}) (string, error) {
	wanted, err := a.complete(a.Key)
	if err != nil {
		return "", err
	}
	f, lines, err := a.open(a.User)
	if err != nil {
		return "", err
	}
	return string(wanted.standing(lines)), f.edit(wanted.put)
}

func removeAuthorized(_ context.Context, _ *function.Env, a struct {
	owned
	keyed
	placed
}) (string, error) {
	f, lines, err := a.open(a.User)
	if err != nil || a.Key == "" || (authorization{key: a.Key}).standing(lines) == lacking {
		return "Key not present", err
	}
	return "Key removed", f.edit(func(lines []string) []string { return withoutKeys(lines, []string{a.Key}) })
}
