// Package ssh manages authorized_keys and known_hosts files. It keeps every line
// that it was not asked about, and handles a user's files with that user's own rights.
package ssh

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"salt/state/account"
	"salt/state/files"
	"salt/state/function"
	"salt/state/linefile"
	"salt/state/need"
)

// Module returns the ssh functions.
func Module() function.Module {
	return function.Module{Name: "ssh", Functions: []function.Function{
		function.Query("auth_keys", "Return a user's authorized keys.", listAuthorized),
		function.Define("set_auth_key", "Authorize a key, and return new, replace or no change.", setAuthorized),
		function.Define("rm_auth_key", "Take a key out of a user's authorized keys.", removeAuthorized),
		function.Query("get_known_host_entries", "Return the known keys of a host.", knownEntries),
		function.Define("recv_known_host_entries", "Ask a host for its keys.", func(ctx context.Context, env *function.Env, a struct {
			Host string `arg:"hostname,required" doc:"The host."`
			scanArgs
		}) (any, error) {
			found, err := a.scan(ctx, env, a.Host)
			return a.describe(found), err
		}),
	}}
}

// AuthModule returns the ssh_auth states.
func AuthModule() function.Module {
	return function.Module{Name: "ssh_auth", States: []function.State{
		function.DefineState("present", "Make a key be authorized for a user.", keyPresent),
		function.DefineState("absent", "Make a key not be authorized for a user.", keyAbsent),
		function.DefineState("manage", "Make the given keys be a user's only authorized ones.", manageKeys),
	}}
}

// KnownHostsModule returns the ssh_known_hosts states.
func KnownHostsModule() function.Module {
	return function.Module{Name: "ssh_known_hosts", States: []function.State{
		function.DefineState("present", "Make a host's key be known.", hostPresent),
		function.DefineState("absent", "Forget a host's keys.", hostAbsent),
	}}
}

type hashing struct {
	HashType string `arg:"fingerprint_hash_type" doc:"The hash of fingerprints; sha256 by default."`
}

func (h hashing) digest(key string) []byte {
	raw, err := base64.StdEncoding.DecodeString(key)
	hash, unknown := files.NewHash(strings.ToLower(cmp.Or(h.HashType, "sha256")))
	if err != nil || unknown != nil {
		return nil
	}
	hash.Write(raw)
	return hash.Sum(nil)
}

func (h hashing) fingerprint(key string) string {
	return strings.ReplaceAll(fmt.Sprintf("% x", h.digest(key)), " ", ":")
}

func isBase64(key string) bool {
	_, err := base64.StdEncoding.DecodeString(key)
	return err == nil && key != "" && !strings.ContainsAny(key, "\r\n")
}

// keyFile is a file of keys. Until its user exists it reads as empty, so that a dry run can go on.
type keyFile struct {
	user    account.User
	path    string
	mode    os.FileMode
	missing error
}

func locate(name, pattern string) (keyFile, error) {
	user, exists, err := account.FindUser(name)
	if err != nil {
		return keyFile{}, err
	}
	if !exists {
		return keyFile{missing: need.Missing(need.User, name, "User '%s' does not exist", name)}, nil
	}
	if strings.Contains(strings.NewReplacer("%%", "", "%u", "", "%h", "").Replace(pattern), "%") {
		return keyFile{}, fmt.Errorf("the path %s may hold only the tokens %%u, %%h and %%%%", pattern)
	}
	path := strings.NewReplacer("%%", "%", "%u", user.Name, "%h", user.Home).Replace(pattern)
	if !filepath.IsAbs(path) {
		path = filepath.Join("/", user.Home, path)
	}
	return keyFile{user: user, path: path, mode: 0o600}, nil
}

func (f keyFile) read() ([]string, error) {
	if f.path == "" {
		return nil, nil
	}
	return linefile.ReadAs(f.user, f.path)
}

func (f keyFile) edit(change func([]string) []string) error {
	if f.missing != nil {
		return f.missing
	}
	if _, err := os.Stat(f.user.Home); err != nil && f.user.Home != "" && strings.HasPrefix(f.path, f.user.Home+"/") {
		return fmt.Errorf("the home folder %s does not exist", f.user.Home)
	}
	return linefile.EditAs(f.user, f.path, f.mode, func(lines []string) ([]string, error) { return change(lines), nil })
}
