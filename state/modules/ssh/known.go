package ssh

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/proc"
	"salt/state/value"
)

// hostKey is one line of a known_hosts file.
type hostKey struct{ hosts, kind, key string }

func (k hostKey) String() string { return k.hosts + " " + k.kind + " " + k.key }

// parseHostKey returns nothing for a comment, and for @revoked and @cert-authority lines, which are never touched.
func parseHostKey(line string) hostKey {
	if f := strings.Fields(line); len(f) >= 3 && f[0][0] != '#' && f[0][0] != '@' {
		return hostKey{f[0], f[1], f[2]}
	}
	return hostKey{}
}

func hashHost(host string, salt []byte) string {
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(host))
	return "|1|" + base64.StdEncoding.EncodeToString(salt) + "|" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (k hostKey) names(host string) bool {
	if parts := strings.Split(k.hosts, "|"); len(parts) == 4 && parts[1] == "1" {
		salt, _ := base64.StdEncoding.DecodeString(parts[2])
		return hashHost(host, salt) == k.hosts
	}
	return k.key != "" && slices.Contains(strings.Split(strings.ToLower(k.hosts), ","), host)
}

func keysOf(lines []string, host string) (found []hostKey) {
	for _, line := range lines {
		if k := parseHostKey(line); k.names(host) {
			found = append(found, k)
		}
	}
	return found
}

// hostLabel is how known_hosts writes a host and port.
func hostLabel(host string, port int) string {
	if port != 0 && port != 22 {
		host = fmt.Sprintf("[%s]:%d", host, port)
	}
	return strings.ToLower(host)
}

func (h hashing) describe(keys []hostKey) value.Value {
	if len(keys) == 0 {
		return nil
	}
	entries := value.NewList()
	for _, k := range keys {
		entries.Append(value.NewDict("hostname", k.hosts, "key", k.key, "enc", k.kind, "fingerprint", h.fingerprint(k.key)))
	}
	return entries
}

type knownFile struct {
	User   string `arg:"user" doc:"Whose file; the machine's by default."`
	Config string `arg:"config,keyword" doc:"The file; .ssh/known_hosts, or without a user /etc/ssh/ssh_known_hosts."`
}

func (k knownFile) shown() string {
	if k.User == "" {
		return cmp.Or(k.Config, "/etc/ssh/ssh_known_hosts")
	}
	return cmp.Or(k.Config, ".ssh/known_hosts")
}

func (k knownFile) open() (f keyFile, lines []string, err error) {
	f = keyFile{path: k.shown(), mode: 0o644}
	if k.User != "" {
		f, err = locate(k.User, k.shown())
	} else if !filepath.IsAbs(f.path) {
		err = errors.New(`If not specifying a "user", specify an absolute "config".`)
	}
	if err == nil {
		lines, err = f.read()
	}
	return f, lines, err
}

type ported struct {
	Port int `arg:"port" doc:"The host's port, if not 22."`
}

func knownEntries(_ context.Context, _ *function.Env, a struct {
	knownFile
	Host string `arg:"hostname,required" doc:"The host."`
	ported
	hashing
}) (value.Value, error) {
	_, lines, err := a.open()
	return a.describe(keysOf(lines, hostLabel(a.Host, a.Port))), err
}

type scanArgs struct {
	Enc string `arg:"enc" doc:"The key's type."`
	ported
	Hash    bool `arg:"hash_known_hosts" default:"true" doc:"Write the host's name as a hash."`
	Timeout int  `arg:"timeout" default:"5" doc:"Seconds to wait for the host."`
	hashing
}

func (a scanArgs) label(host string) string {
	if !a.Hash {
		return hostLabel(host, a.Port)
	}
	salt := make([]byte, sha1.Size)
	rand.Read(salt)
	return hashHost(hostLabel(host, a.Port), salt)
}

func (a scanArgs) scan(ctx context.Context, env *function.Env, host string) (keys []hostKey, _ error) {
	if err := checkHost(host); err != nil {
		return nil, err
	}
	argv := []string{"ssh-keyscan", "-T", strconv.Itoa(a.Timeout), "-p", strconv.Itoa(cmp.Or(a.Port, 22))}
	if a.Enc != "" {
		argv = append(argv, "-t", a.Enc)
	}
	result, err := env.Proc.Run(ctx, proc.Command{Argv: append(argv, "--", host)})
	for _, line := range linefile.Split(result.Stdout) {
		if k := parseHostKey(line); k.key != "" {
			keys = append(keys, hostKey{a.label(host), k.kind, k.key})
		}
	}
	return keys, err
}

// checkHost also refuses a slash, with which ssh-keyscan would scan a whole network.
func checkHost(host string) error {
	if host == "" || strings.ContainsAny(host, " \t\r\n/#@|") {
		return fmt.Errorf("%q is not a host name", host)
	}
	return nil
}

type hostArgs struct {
	Name string `arg:"name,required" doc:"The host."`
	knownFile
	Fingerprint string `arg:"fingerprint" doc:"What the fingerprint of the host's key must be, in hex or as SHA256:…."`
	Key         string `arg:"key" doc:"The key itself, so that the host need not be asked; it wins over fingerprint."`
	scanArgs
}

// vouchesFor reports whether the state's key or fingerprint, if it has one, is k's.
func (a hostArgs) vouchesFor(k hostKey) bool {
	if a.Key != "" {
		return a.Key == k.key
	}
	if encoded, ok := strings.CutPrefix(a.Fingerprint, "SHA256:"); ok {
		return encoded == base64.RawStdEncoding.EncodeToString(hashing{}.digest(k.key))
	}
	return a.Fingerprint == "" || strings.EqualFold(a.Fingerprint, a.fingerprint(k.key))
}

func (a hostArgs) check() error {
	switch {
	case a.Key != "" && a.Enc == "":
		return errors.New(`Required argument "enc" if using "key" argument.`)
	case len(strings.Fields(a.Key)) > 1:
		return errInvalidKey
	case a.digest("") == nil:
		return fmt.Errorf("The fingerprint_hash_type %s is not supported.", a.HashType)
	}
	return checkHost(a.Name)
}

// obtain returns the keys to store: the one given, or those of the host's that the fingerprint vouches for.
func (a hostArgs) obtain(ctx context.Context, env *function.Env) ([]hostKey, error) {
	if a.Key != "" {
		kind, err := fullKeyType(a.Enc)
		return []hostKey{{a.label(a.Name), kind, a.Key}}, err
	}
	keys, err := a.scan(ctx, env, a.Name)
	if err != nil || len(keys) == 0 {
		return nil, cmp.Or(err, errors.New("Unable to receive remote host keys"))
	}
	if keys = slices.DeleteFunc(keys, func(k hostKey) bool { return !a.vouchesFor(k) }); len(keys) == 0 {
		return nil, errors.New("Remote host public keys found but none of their fingerprints match the one you have provided")
	}
	return keys, nil
}

// forget takes the host out of the lines for which drop holds, and leaves the other hosts that share them.
func forget(lines []string, host string, drop func(hostKey) bool) (kept []string) {
	for _, line := range lines {
		k := parseHostKey(line)
		if !k.names(host) || !drop(k) {
			kept = append(kept, line)
		} else if others := slices.DeleteFunc(strings.Split(k.hosts, ","), func(h string) bool { return h == "" || h[0] == '|' || strings.EqualFold(h, host) }); len(others) > 0 {
			kept = append(kept, strings.Replace(line, k.hosts, strings.Join(others, ","), 1))
		}
	}
	return kept
}

func hostPresent(_ context.Context, env *function.Env, a hostArgs) (function.Plan, error) {
	a.Key = strings.TrimSpace(a.Key)
	if err := a.check(); err != nil {
		return function.Plan{}, err
	}
	f, lines, err := a.open()
	if err != nil {
		return function.Plan{}, err
	}
	host := hostLabel(a.Name, a.Port)
	old := keysOf(lines, host)
	comment := fmt.Sprintf("Key for %s is set to be added to %s", a.Name, a.shown())
	switch known := slices.ContainsFunc(old, a.vouchesFor); {
	case known && env.Test:
		return function.Unchanged("Host %s is already in %s", a.Name, a.shown()), nil
	case known:
		return function.Unchanged("%s already exists in %s", a.Name, a.shown()), nil
	case len(old) > 0:
		comment = fmt.Sprintf("Key for %s is set to be updated in %s", a.Name, a.shown())
	}
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		keys, err := a.obtain(ctx, env)
		if err == nil {
			err = f.edit(func(lines []string) []string {
				lines = forget(lines, host, func(k hostKey) bool { return a.Enc == "" || k.kind == keys[0].kind })
				for _, k := range keys {
					lines = append(lines, k.String())
				}
				return lines
			})
		}
		if err != nil {
			return function.Outcome{}, err
		}
		proof, stored := "fingerprint: "+a.fingerprint(keys[0].key), a.describe(keys)
		if a.Key != "" {
			entry := value.NewDict("hostname", a.Name, "enc", a.Enc, "key", a.Key)
			if !a.Hash && a.Port != 0 && a.Port != 22 {
				entry.Set("port", a.Port)
			}
			proof, stored = "key: "+a.Key, value.NewList(entry)
		}
		return function.Done(fmt.Sprintf("%s's key saved to %s (%s)", a.Name, a.shown(), proof), value.NewDict("old", a.describe(old), "new", stored)), nil
	}), nil
}

func hostAbsent(_ context.Context, _ *function.Env, a struct {
	Name string `arg:"name,required" doc:"The host."`
	knownFile
	ported
}) (function.Plan, error) {
	f, lines, err := a.open()
	host := hostLabel(a.Name, a.Port)
	old := keysOf(lines, host)
	if err != nil || len(old) == 0 {
		return function.Unchanged("Host is already absent"), err
	}
	var comment string
	for i, line := range lines {
		if parseHostKey(line).names(host) {
			comment += fmt.Sprintf("# Host %s found: line %d\n", host, i+1)
		}
	}
	return function.Pending(fmt.Sprintf("Key for %s is set to be removed from %s", a.Name, a.shown()), nil, func(context.Context) (function.Outcome, error) {
		// As ssh-keygen -R does, this leaves a copy beside the file.
		backup := f
		backup.path += ".old"
		err := backup.edit(func([]string) []string { return lines })
		if err == nil {
			err = f.edit(func(lines []string) []string { return forget(lines, host, func(hostKey) bool { return true }) })
		}
		if err != nil {
			return function.Outcome{}, err
		}
		comment += f.path + " updated.\nOriginal contents retained as " + backup.path
		return function.Done(comment, value.NewDict("old", hashing{}.describe(old), "new", nil)), nil
	}), nil
}
