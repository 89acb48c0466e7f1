package filters

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"salt/state/account"
	"salt/state/files"
	"salt/state/jinja"
	"salt/state/localfs"
	"salt/state/value"
)

// systemFilters look at the machine that renders.
func systemFilters() table {
	return table{
		"which": func(c *jinja.Call) value.Value {
			if path := envOf(c).Proc.Which(c.Text("exe")); path != "" {
				return path
			}
			return nil
		},
		"is_empty": func(c *jinja.Call) value.Value {
			info, err := os.Stat(c.Text("filename"))
			return err == nil && info.Size() == 0
		},
		"is_text_file": fileIs(true),
		"is_bin_file":  fileIs(false),
		"file_hashsum": func(c *jinja.Call) value.Value {
			return checked[string](c)(files.HashFile(c.Text("path"), c.OptionalText("form", files.SHA256)))
		},
		"list_files": listFiles,
		"get_uid":    userID,
		"http_query": SaltFunction("http.query"),
	}
}

func fileIs(text bool) jinja.Func {
	return func(c *jinja.Call) value.Value {
		file, err := files.OpenFile(c.Text("path"))
		if err != nil {
			return false
		}
		defer file.Close()
		head, err := io.ReadAll(io.LimitReader(file, 2048))
		return err == nil && localfs.IsText(head) == text
	}
}

func listFiles(c *jinja.Call) value.Value {
	found := value.NewList()
	c.Check(filepath.WalkDir(c.Text("directory"), func(path string, _ fs.DirEntry, unreadable error) error {
		if unreadable == nil || len(found.Items) == 0 {
			found.Append(path)
			c.CheckItems(len(found.Items))
		}
		return c.Context().Err()
	}))
	return found
}

func userID(c *jinja.Call) value.Value {
	name := c.OptionalText("user", "")
	if name == "" {
		return os.Geteuid()
	}
	if user, ok := account.UserNamed(name); ok {
		return user.UID
	}
	return nil
}
