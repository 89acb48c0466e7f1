package firewall

import (
	"context"
	"fmt"
	"path/filepath"

	"salt/state/localfs"
	"salt/state/value"
)

// Saving is the argument with which a state keeps its work for the next boot.
type Saving struct {
	Save value.Value `arg:"save" doc:"Save all rules for the next boot: True for the system's file, or a path."`
}

func (s Saving) wanted() bool { return value.Truthy(s.Save) }

func (s Saving) path() string {
	if path, _ := s.Save.(string); filepath.IsAbs(path) {
		return path
	}
	return ""
}

// Save writes the rules to path, or to the system's file, unless that holds them. It returns the file.
func (t Target) Save(ctx context.Context, path string) (string, error) {
	file, text, err := t.Unsaved(ctx, path)
	if err != nil || text == "" {
		return file, err
	}
	if err := localfs.MakeDirs(t.Env, filepath.Dir(file), localfs.Perms{}); err != nil {
		return file, err
	}
	return file, localfs.Rewrite(ctx, t.Env, file, text)
}

// Wrote is how Salt reports a save.
func Wrote(file string) string { return fmt.Sprintf(`Wrote 1 lines to "%s"`, file) }

func (t Target) saveIfWanted(ctx context.Context, s Saving) (string, error) {
	if !s.wanted() {
		return "", nil
	}
	file, err := t.Save(ctx, s.path())
	return Wrote(file), err
}
