// Package audit writes who asked a master for what, and how it answered, as JSON lines.
//
// The file is only ever appended to, a whole line at a time, and is opened for each,
// so rotating it needs no signal. Secrets are masked, and no credential is written.
// A file that cannot be written stops nothing: the master's log says so.
package audit

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"salt/modes/invoke"
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

// longestField bounds what one request can add to the file.
const longestField = 8 << 10

// Log is safe for concurrent use. Without a Path, or if it is nil, it writes nothing.
type Log struct {
	Path    string
	Secrets *secret.Masker
	// SecretKeys are the config's pillar_secret_keys.
	SecretKeys []string
	Log        *slog.Logger

	mu      sync.Mutex
	failing bool
}

// Entry is one request.
type Entry struct {
	User string
	// Via says how the user is known: local, peer, master, or a backend of external_auth.
	Via     string
	Address string
	Action  string
	// Job is what was asked for, if that was a job, a runner or a wheel function.
	Job     wire.Job
	Details *value.Dict
	Err     error
}

// Record appends an entry.
func (l *Log) Record(e Entry) {
	if l == nil || l.Path == "" {
		return
	}
	line := value.NewDict("time", time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"),
		"user", e.User, "via", e.Via, "action", e.Action, "outcome", outcome(e.Err))
	if e.Address != "" {
		line.Set("address", e.Address)
	}
	if len(e.Job.Calls) > 0 {
		line.Update(l.describe(e.Job))
	}
	line.Update(e.Details)
	if e.Err != nil {
		line.Set("reason", e.Err.Error())
	}
	line = l.Secrets.Value(line).(*value.Dict)
	for key, field := range line.All() {
		if text, err := value.JSON(field, value.JSONStyle{}); err != nil || len(text) > longestField || !finite(field) {
			shown := value.Str(field)
			line.Set(key, strings.ToValidUTF8(shown[:min(len(shown), longestField)], "")+"…")
		}
	}
	text, _ := value.JSON(line, value.JSONStyle{ASCII: true}) // each field has been tried
	l.append(text + "\n")
}

// finite reports whether v is free of the numbers that only Python's JSON has.
func finite(v value.Value) bool {
	items, _ := value.Items(v)
	entries, _ := v.(*value.Dict)
	for _, item := range entries.All() {
		items = append(items, item)
	}
	for _, item := range items {
		if !finite(item) {
			return false
		}
	}
	number, _ := v.(float64)
	return number*0 == 0
}

func outcome(err error) string {
	switch code := wire.CodeOf(err); {
	case err == nil:
		return "allowed"
	case code == wire.CodeDenied || code == wire.CodeUnauthenticated:
		return "refused"
	}
	return "failed"
}

// describe learns the job's secrets apart, so that a request that is refused teaches the master nothing.
func (l *Log) describe(job wire.Job) *value.Dict {
	own := &secret.Masker{}
	own.Watch(l.SecretKeys)
	job = invoke.Masked(job, own)
	described := invoke.Describe(job)
	described.Set("arg", withoutCredentials(described.Get("arg")))
	described.Delete("user")
	described.Delete("metadata")
	for _, key := range []string{"jid", "tgt", "tgt_type"} {
		if !value.Truthy(described.Get(key)) {
			described.Delete(key)
		}
	}
	return described
}

func namesCredential(key string) bool {
	key = strings.ToLower(key)
	for _, word := range []string{"password", "passwd", "passphrase", "secret", "token", "private_key", "api_key"} {
		if strings.Contains(key, word) {
			return true
		}
	}
	return key == "pass" || strings.HasSuffix(key, "_pass")
}

// withoutCredentials masks by name alone, since the audit log is kept for far longer than a job.
func withoutCredentials(v value.Value) value.Value {
	switch v := v.(type) {
	case string:
		if key, _, isKeyword := strings.Cut(v, "="); isKeyword && namesCredential(key) {
			return key + "=" + secret.Mask
		}
	case *value.List:
		for i, item := range v.Items {
			v.Items[i] = withoutCredentials(item)
		}
	case *value.Dict:
		for key, item := range v.All() {
			if namesCredential(value.Str(key)) {
				item = secret.Mask
			}
			v.Set(key, withoutCredentials(item))
		}
	}
	return v
}

func (l *Log) append(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	open := func() (*os.File, error) { return os.OpenFile(l.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600) }
	file, err := open()
	if os.IsNotExist(err) && os.MkdirAll(filepath.Dir(l.Path), 0o755) == nil {
		file, err = open()
	}
	if err == nil {
		if l.failing {
			line = "\n" + line // the last line may have been cut short
		}
		_, err = file.WriteString(line)
		file.Close()
	}
	if err != nil && !l.failing {
		l.Log.Error("cannot write the audit log; requests go unrecorded until that is mended", "error", err)
	}
	l.failing = err != nil
}
