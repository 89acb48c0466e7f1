// Package config reads Salt's config files, from Salt's paths, into a dict for
// templates and into typed settings for our own code. It writes nothing but the
// cached minion id, and on Windows Salt's empty root folder.
// An error names the file or the key at fault.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/value"
	"salt/state/yaml"
)

// Source says where a config comes from.
type Source struct {
	Dir       string      // from -c; if empty, SALT_CONFIG_DIR or DefaultDir
	Overrides *value.Dict // from flags; they win over every file
	// Tolerant passes over files that this user may not read, for a tool that needs only the socket's path.
	Tolerant bool
}

// Common is what masters and minions share.
type Common struct {
	// Opts is every setting, defaults included.
	Opts *value.Dict
	// Dir is the folder of the config files.
	Dir string
	// Files are the config files that were read, or looked for.
	Files []string
	// Warnings tell of files that were passed over.
	Warnings []string
	// Unsupported tells of each setting that the files hold and we do not act on.
	Unsupported []string
	// Concealed lists the texts that came from sdb, which must be masked.
	Concealed []string

	User     string `arg:"user"`
	PKIDir   string `arg:"pki_dir"`
	CacheDir string `arg:"cachedir"`
	SockDir  string `arg:"sock_dir"`
	PIDFile  string `arg:"pidfile"`

	LogFile      string `arg:"log_file"`
	LogLevel     string `arg:"log_level"`
	LogFileLevel string `arg:"log_level_logfile"`
	LogFormat    string `arg:"log_format"`

	SecretKeys    []string `arg:"pillar_secret_keys"`
	MaskDecrypted bool     `arg:"pillar_mask_decrypted"`
}

type loader struct {
	Source
	written  *value.Dict
	warnings []string
	reading  []string
	files    []string
}

// load reads the config called name over defaults. settle may adjust the dict before it is bound to target.
func (s Source) load(name string, defaults *value.Dict, common *Common, target any, settle func(*value.Dict) error) error {
	dir, err := filepath.Abs(cmp.Or(s.Dir, os.Getenv("SALT_CONFIG_DIR"), DefaultDir()))
	if err = cmp.Or(err, checkTrusted(dir)); err != nil {
		return err
	}
	path := filepath.Join(dir, name)
	if s.Dir == "" {
		path = cmp.Or(os.Getenv("SALT_"+strings.ToUpper(name)+"_CONFIG"), path)
	} else if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the config folder %s does not exist; check -c", dir)
	}
	l := loader{Source: s}
	if l.written, err = l.read(path); err != nil {
		return err
	}
	includes := value.Listify(l.written.Get("include"))
	extra := value.NewDict()
	l.include(extra, path, cmp.Or(l.written.Text("default_include"), name+".d/*.conf"))
	l.written.Update(extra)
	extra = value.NewDict()
	l.include(extra, path, value.Texts(includes)...)
	l.written.Update(extra)

	opts, ours := defaults, defaults.Keys()
	opts.Update(l.written)
	opts.Update(s.Overrides)
	opts.Set("conf_file", path)
	opts.Set("config_dir", dir)
	if err = l.lookUp(opts, ours, common); err == nil {
		err = settle(opts)
	}
	if err == nil {
		err = underRoot(opts)
	}
	if err == nil {
		err = bind.Settings(target, opts)
	}
	if err != nil {
		return fmt.Errorf("in %s or the files that it includes: %w", path, err)
	}
	common.Opts, common.Dir, common.Warnings, common.Unsupported = opts, filepath.Dir(path), l.warnings, unsupported(l.written)
	common.Files = l.files
	return nil
}

func (l *loader) read(path string) (*value.Dict, error) {
	l.files = append(l.files, path)
	if err := checkTrusted(path); err != nil {
		return nil, err
	}
	settings, err := yaml.ReadMapping("config", path)
	if l.Tolerant && errors.Is(err, fs.ErrPermission) {
		return value.NewDict(), nil
	}
	return settings, err
}

// include merges the files that patterns name into settings. As in Salt, a broken one is reported and passed over.
func (l *loader) include(settings *value.Dict, from string, patterns ...string) {
	l.reading = append(l.reading, from)
	defer func() { l.reading = l.reading[:len(l.reading)-1] }()
	for _, pattern := range patterns {
		if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
			pattern = filepath.Join(os.Getenv("HOME"), rest)
		}
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(from), pattern)
		}
		paths, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
		for _, path := range paths {
			hidden := filepath.Base(path)[0] == '.' && filepath.Base(pattern)[0] != '.'
			if hidden || slices.Contains(l.reading, path) {
				continue
			}
			found, err := l.read(path)
			if err != nil {
				l.warnings = append(l.warnings, err.Error())
				continue
			}
			l.include(found, path, value.Texts(value.Listify(found.Get("include")))...)
			value.Merge(settings, found, true)
		}
	}
}

func underRoot(opts *value.Dict) error {
	for _, key := range []string{"pki_dir", "cachedir", "sock_dir"} {
		// Taken as it stands, the folder would be wherever the daemon happened to start.
		if path, _ := opts.Get(key).(string); path == "" || strings.Contains(path, "://") {
			return fmt.Errorf("'%s' must be a folder, not %s; give one, or remove the key", key, value.Repr(opts.Get(key)))
		}
	}
	root, _ := filepath.Abs(cmp.Or(opts.Text("root_dir"), "/"))
	if !opts.Has("extension_modules") {
		opts.Set("extension_modules", filepath.Join(opts.Text("cachedir"), "extmods"))
	}
	for _, key := range []string{"pki_dir", "cachedir", "sock_dir", "pidfile", "log_file", "extension_modules", "autosign_file", "autoreject_file",
		"audit_log"} {
		path := opts.Text(key)
		if path != "" && !strings.Contains(path, "://") && !strings.HasPrefix(path, root+"/") && filepath.VolumeName(path) == "" {
			opts.Set(key, filepath.Join(root, path))
		}
	}
	return nil
}
