package gitfs

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/proc"
	"salt/state/regex"
	"salt/state/value"
)

// options are one remote's settings. Each may be given for all remotes, after gitfs_ or git_pillar_.
type options struct {
	Base       string        `arg:"base" default:"master"`
	Root       folder        `arg:"root"`
	Mountpoint folder        `arg:"mountpoint"`
	Fallback   string        `arg:"fallback"`
	AllEnvs    string        `arg:"all_saltenvs"`
	VerifySSL  bool          `arg:"ssl_verify" default:"true"`
	Refspecs   []string      `arg:"refspecs" default:"[\"+refs/heads/*:refs/remotes/origin/*\", \"+refs/tags/*:refs/tags/*\"]"`
	RefTypes   []string      `arg:"ref_types" default:"[\"branch\", \"tag\", \"sha\"]"`
	Interval   time.Duration `arg:"update_interval" default:"60"`
	Name       string        `arg:"name"`

	Allowed   saltenvPatterns `arg:"saltenv_whitelist"`
	Denied    saltenvPatterns `arg:"saltenv_blacklist"`
	NoMapping bool            `arg:"disable_saltenv_mapping"`
	Saltenvs  value.Value     `arg:"saltenv"`

	Branch string `arg:"branch" default:"master"`
	Env    string `arg:"env"`
}

// folder is "" or a relative path with a final slash.
type folder string

func (f *folder) Bind(v value.Value) error {
	*f = ""
	if clean := path.Clean("/" + strings.TrimPrefix(value.Str(v), "salt://")); value.Truthy(v) && clean != "/" {
		*f = folder(clean[1:] + "/")
	}
	return nil
}

// saltenvPatterns are names, globs or regexes for whole saltenvs.
type saltenvPatterns []string

func (p *saltenvPatterns) Bind(v value.Value) error {
	*p = value.Texts(value.Listify(v))
	return nil
}

func (p saltenvPatterns) match(saltenv string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return regex.GlobOrFull(pattern, saltenv) })
}

// merged reads Salt's list of one-key dicts, or a plain dict.
func merged(v value.Value) (*value.Dict, error) {
	all := value.NewDict()
	for _, item := range value.Listify(v) {
		d, ok := item.(*value.Dict)
		if all.Update(d); !ok {
			return nil, fmt.Errorf("%s is not a 'key: value'", value.Repr(item))
		}
	}
	return all, nil
}

// parseRemote reads one item of gitfs_remotes or of the git ext_pillar, over the config's keys with prefix.
func (s *Server) parseRemote(item value.Value, prefix string) (id string, o options, err error) {
	var own *value.Dict
	if d, ok := item.(*value.Dict); ok && d.Len() == 1 {
		var listed value.Value
		item, listed = d.At(0)
		own, err = merged(listed)
	}
	id, isText := item.(string)
	if !isText || strings.TrimSpace(id) == "" {
		return "", o, errors.New("a remote is a URL, or a URL and a colon with a list of its settings")
	}
	all := value.NewDict()
	for _, name := range bind.Of(reflect.TypeFor[options]()).Names() {
		if v, set := s.host.Opts.Lookup(prefix + name); set && name != "saltenv" {
			all.Set(name, v)
		}
	}
	for key, v := range own.All() {
		if slices.Contains(strings.Fields("user password pubkey privkey passphrase insecure_auth"), value.Str(key)) {
			s.warnOnce(fmt.Sprintf("a remote's '%s' is not used; give git its own SSH or credential settings", value.Str(key)))
		} else {
			all.Set(key, v)
		}
	}
	if err == nil {
		err = bind.Arguments(&o, nil, all)
	}
	for _, word := range append(strings.Fields(id), o.Refspecs...) {
		err = errors.Join(err, proc.Operand("the remote", word))
	}
	return strings.TrimSpace(id), o, err
}

// mapping is where one saltenv comes from, as far as the config says.
type mapping struct {
	Ref        string  `arg:"ref"`
	Root       *folder `arg:"root"`
	Mountpoint *folder `arg:"mountpoint"`
}

// parseMappings reads gitfs_saltenv, and a remote's own over it.
func parseMappings(layers ...value.Value) (map[string]mapping, error) {
	mappings := map[string]mapping{}
	for _, layer := range layers {
		bySaltenv, err := merged(layer)
		for saltenv, listed := range bySaltenv.All() {
			m := mappings[value.Str(saltenv)]
			settings, invalid := merged(listed)
			err = errors.Join(err, invalid, bind.Arguments(&m, nil, settings))
			mappings[value.Str(saltenv)] = m
		}
		if err != nil {
			return nil, fmt.Errorf("saltenv: %w", err)
		}
	}
	return mappings, nil
}
