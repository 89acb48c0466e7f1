package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"salt/state/digest"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

const (
	messageStart = "-----BEGIN PGP MESSAGE-----"
	messageEnd   = "-----END PGP MESSAGE-----"
	gpgTimeout   = time.Minute
)

type gpgSettings struct {
	KeyDir      string        `arg:"gpg_keydir"`
	MustSucceed bool          `arg:"gpg_decrypt_must_succeed" default:"true"`
	Cache       bool          `arg:"gpg_cache"`
	CacheTTL    time.Duration `arg:"gpg_cache_ttl" default:"86400"`
}

type plaintext struct {
	text    string
	expires time.Time
}

type decrypter struct {
	gpgSettings
	ctx       context.Context
	env       *function.Env
	seen      map[value.Value]bool
	decrypted []string
}

// Decrypt replaces each PGP message in v's strings, in place, using the system's gpg. It also returns the plain texts.
func Decrypt(ctx context.Context, env *function.Env, v value.Value) (value.Value, []string, error) {
	s, err := function.Settings[gpgSettings](env.Host)
	if err != nil {
		return nil, nil, err
	}
	d := decrypter{gpgSettings: s, ctx: ctx, env: env, seen: map[value.Value]bool{}}
	v, err = d.walk(v, 0)
	return v, d.decrypted, err
}

func (d *decrypter) walk(v value.Value, depth int) (_ value.Value, err error) {
	if depth > value.MaxDepth {
		return nil, value.ErrTooDeep
	}
	switch v := v.(type) {
	case string:
		return d.text(v)
	case *value.List:
		for i := 0; i < len(v.Items) && err == nil && !d.seen[v]; i++ {
			v.Items[i], err = d.walk(v.Items[i], depth+1)
		}
		d.seen[v] = true
	case *value.Dict:
		for i := 0; i < v.Len() && err == nil && !d.seen[v]; i++ {
			key, item := v.At(i)
			if item, err = d.walk(item, depth+1); err != nil {
				return nil, fmt.Errorf("%s: %w", value.Str(key), err)
			}
			v.Set(key, item)
		}
		d.seen[v] = true
	}
	return v, err
}

func (d *decrypter) text(text string) (value.Value, error) {
	var out strings.Builder
	for rest := text; ; {
		before, after, _ := strings.Cut(rest, messageStart)
		body, after, found := strings.Cut(after, messageEnd)
		if !found && len(rest) == len(text) {
			return text, nil
		} else if !found {
			return digest.TextOrBytes(strings.TrimRight(out.String()+rest, "\n")), nil
		}
		plain, err := d.message(messageStart + strings.ReplaceAll(body, `\n`, "\n") + messageEnd)
		if err != nil {
			return nil, err
		}
		out.WriteString(before + plain)
		rest = after
	}
}

func (d *decrypter) message(armored string) (string, error) {
	cached := &cacheOf(d.env.Host).plaintexts
	plain, ok := cached.get(armored)
	if !ok || time.Now().After(plain.expires) {
		text, err := d.run(armored)
		if err != nil && !d.MustSucceed && !errors.Is(err, proc.ErrNotFound) && d.ctx.Err() == nil {
			d.env.Log.Warn("A PGP message was left encrypted: " + err.Error())
			return armored, nil
		} else if err != nil {
			return "", err
		}
		if plain = (plaintext{text, time.Now().Add(d.CacheTTL)}); d.Cache {
			cached.put(armored, plain, len(armored)+len(text))
		}
	}
	d.decrypted = append(d.decrypted, strings.TrimRight(plain.text, "\n"))
	return plain.text, nil
}

func (d *decrypter) run(armored string) (string, error) {
	keys := cmp.Or(d.KeyDir, filepath.Join(d.env.ConfDir, "gpgkeys"))
	// The job's user and folder are for its own commands; the keys are the daemon's.
	result, err := proc.Context{Environ: d.env.Proc.Environ, Log: d.env.Log}.Run(d.ctx, proc.Command{
		Argv:  []string{"gpg", "--homedir", keys, "--batch", "--no-tty", "--quiet", "--status-fd", "2", "--decrypt"},
		Stdin: strings.NewReader(armored), Timeout: gpgTimeout,
	})
	if err != nil {
		return "", fmt.Errorf("the gpg renderer needs the program gpg: %w", err)
	}
	// A signature that cannot be checked makes gpg exit with an error although the message is whole.
	if result.Exit != 0 && !strings.Contains(result.Stderr, "[GNUPG:] DECRYPTION_OKAY") {
		var said []string
		for line := range strings.Lines(result.Stderr) {
			if !strings.HasPrefix(line, "[GNUPG:]") {
				said = append(said, strings.TrimSpace(line))
			}
		}
		return "", fmt.Errorf("Could not decrypt a PGP message with the keys in %s: %s", keys, strings.Join(said, "; "))
	}
	return result.Stdout, nil
}
