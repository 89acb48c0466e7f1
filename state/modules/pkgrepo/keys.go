package pkgrepo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/store"
)

type keyArgs struct {
	KeyURL      string   `arg:"key_url,keyword" doc:"The URL of the repository's key."`
	KeyText     string   `arg:"key_text,keyword" doc:"The key itself, armoured."`
	KeyIDs      []string `arg:"keyid,keyword" doc:"The key's fingerprint, to fetch from keyserver."`
	KeyServer   string   `arg:"keyserver,keyword" doc:"A key server."`
	AptKey      bool     `arg:"aptkey,keyword" default:"true" doc:"Let a key without signed-by be trusted for every repository."`
	InsecureKey bool     `arg:"allow_insecure_key,keyword" default:"true" doc:"Allow a key_url over plain HTTP."`
	KeyIDOfPPA  bool     `arg:"keyid_ppa,keyword,unsupported"`
}

func (k keyArgs) given() bool { return k.KeyURL != "" || k.KeyText != "" || len(k.KeyIDs) > 0 }

func (k keyArgs) checkKey(s source) error {
	switch {
	case k.KeyURL != "" && k.KeyText != "":
		return errors.New(`You may not use both "key_url" and "key_text" argument.`)
	case len(k.KeyIDs) > 0 && k.KeyURL+k.KeyText != "":
		return errors.New(`You may not use both "keyid"/"keyserver" and "key_url" or "key_text" argument.`)
	case len(k.KeyIDs) > 0 && k.KeyServer == "":
		return errors.New("both keyserver and keyid options required.")
	case !k.InsecureKey && strings.HasPrefix(k.KeyURL, "http:"):
		return errors.New("Cannot have 'key_url' using http with 'allow_insecure_key' set to False")
	case k.given() && !k.AptKey && s.option("signed-by") == "":
		return errors.New("missing 'signedby' option: with aptkey False, the line needs [signed-by=/path/of/key.gpg]")
	}
	return nil
}

// keyPath is where the key belongs, or "" if none was given.
func (k keyArgs) keyPath(s source) string {
	if !k.given() {
		return ""
	}
	if path, _, _ := strings.Cut(s.option("signed-by"), ","); filepath.IsAbs(path) {
		return path
	}
	digest := sha256.Sum256([]byte(k.KeyURL + k.KeyText + strings.Join(k.KeyIDs, " ")))
	return fmt.Sprintf("%ssalt-%x.gpg", trustedDir, digest[:8])
}

const trustedDir = "/etc/apt/trusted.gpg.d/"

// keyAmiss fetches nothing. It asks only about a signed-by file, since a key that is trusted for all may lie in any keyring.
func (k keyArgs) keyAmiss(path string) bool {
	if path == "" || strings.HasPrefix(path, trustedDir+"salt-") {
		return false
	}
	have, err := os.ReadFile(path)
	if err != nil || k.KeyText == "" {
		return err != nil
	}
	have, _ = dearmor(have)
	wanted, _ := dearmor([]byte(k.KeyText))
	return !bytes.Equal(have, wanted)
}

const armorStart, armorEnd = "-----BEGIN PGP PUBLIC KEY BLOCK-----", "-----END PGP PUBLIC KEY BLOCK-----"

// dearmor returns keys in binary form, and refuses what is no key, such as a server's error page.
func dearmor(data []byte) ([]byte, error) {
	const oldKeyPacket, newKeyPacket = 0x98, 0xC6
	if len(data) > 0 && (data[0]&^3 == oldKeyPacket || data[0] == newKeyPacket) {
		return data, nil
	}
	var keys []byte
	for _, block := range strings.Split(string(data), armorStart)[1:] {
		block, _, _ = strings.Cut(block, armorEnd)
		var encoded strings.Builder
		for _, line := range linefile.Split(block) {
			if line = strings.TrimSpace(line); !strings.Contains(line, ":") && (len(line) != 5 || line[0] != '=') {
				encoded.WriteString(line)
			}
		}
		key, err := base64.StdEncoding.DecodeString(encoded.String())
		if err != nil {
			return nil, fmt.Errorf("the key's armour is damaged: %w", err)
		}
		keys = append(keys, key...)
	}
	if len(keys) == 0 {
		return nil, errors.New("that is no OpenPGP public key")
	}
	return keys, nil
}

func (k keyArgs) obtain(ctx context.Context, env *function.Env, armored bool) ([]byte, error) {
	if k.KeyText != "" {
		return []byte(k.KeyText), nil
	}
	if k.KeyURL != "" {
		location, err := files.Locate(k.KeyURL, env.SaltenvOr(""))
		if err != nil {
			return nil, err
		}
		return env.Files.FetchAll(ctx, location, files.Download{Opts: env.Opts})
	}
	home, err := os.MkdirTemp("", "salt-gpg-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	defer func() {
		_, _ = env.Proc.Output(context.WithoutCancel(ctx), "gpgconf", "--homedir", home, "--kill", "all")
	}()
	if _, err := env.Proc.Output(ctx, append([]string{"gpg", "--homedir", home, "--batch", "--keyserver", k.KeyServer, "--recv-keys", "--"}, k.KeyIDs...)...); err != nil {
		return nil, fmt.Errorf("key retrieval failed: %w", err)
	}
	export := []string{"gpg", "--homedir", home, "--batch", "--export"}
	if armored {
		export = append(export, "--armor")
	}
	key, err := env.Proc.Output(ctx, export...)
	return []byte(key), err
}

// installKey writes the form that apt expects of the file's name.
func (k keyArgs) installKey(ctx context.Context, env *function.Env, path string) error {
	if path == "" {
		return nil
	}
	armored := strings.HasSuffix(path, ".asc")
	data, err := k.obtain(ctx, env, armored)
	if err != nil {
		return err
	}
	binary, err := dearmor(data)
	switch {
	case err != nil:
		return fmt.Errorf("Could not add key: %w", err)
	case !armored:
		data = binary
	case bytes.Equal(data, binary):
		return fmt.Errorf("the key is not armoured, so the name %s must end in .gpg", path)
	}
	return writeKey(env, path, data)
}

// writeKey ignores the umask, since apt checks signatures as a user of its own.
func writeKey(env *function.Env, path string, data []byte) error {
	if err := localfs.MakeDirs(env, filepath.Dir(path), localfs.Perms{Mode: localfs.ModeOf(0o755)}); err != nil {
		return err
	}
	return store.WriteFile(path, data, 0o644)
}

func (k keyArgs) removeKey(ctx context.Context, env *function.Env) error {
	if len(k.KeyIDs) == 0 {
		return nil
	}
	err := os.Remove(k.keyPath(source{}))
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, id := range k.KeyIDs {
		if strings.Trim(id, "0123456789abcdefABCDEFx") != "" {
			return fmt.Errorf("%q is not the id of a key", id)
		}
		if _, err := env.Proc.Output(ctx, "apt-key", "del", id); err != nil && !errors.Is(err, proc.ErrNotFound) {
			return err
		}
	}
	return nil
}
