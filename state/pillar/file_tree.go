package pillar

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/digest"
	"salt/state/regex"
	"salt/state/render"
	"salt/state/value"
)

// folderReader turns a folder into a dict of its files' contents.
type folderReader struct {
	Root        string      `arg:"root_dir,required"`
	FollowLinks bool        `arg:"follow_dir_links"`
	Debug       bool        `arg:"debug"` // only ever added to Salt's log
	KeepNewline value.Value `arg:"keep_newline"`
	Pipeline    string      `arg:"render_default"`
	Denied      value.Value `arg:"renderer_blacklist,unsupported"`
	Allowed     value.Value `arg:"renderer_whitelist,unsupported"`
	Template    bool        `arg:"template"`

	compilation *Compilation
}

// maxFolderDepth stops a loop of symlinks.
const maxFolderDepth = 32

func fileTree(_ context.Context, k *Compilation, config value.Value, _ *value.Dict) (*value.Dict, error) {
	r := folderReader{compilation: k}
	args, keywords := splitConfig(config)
	if err := bind.Arguments(&r, args, keywords); err != nil {
		return nil, err
	}
	if id := k.Env.ID; filepath.Base(id) != id || !filepath.IsLocal(id) || id == "." {
		return nil, fmt.Errorf("the minion id %q cannot name a folder", id)
	}
	roots := []string{r.Root}
	if !filepath.IsAbs(r.Root) {
		roots = nil
		for _, folder := range k.roots.Folders(k.Pillarenv) {
			roots = append(roots, filepath.Join(folder, r.Root))
		}
	}
	var owned []string
	for _, group := range k.groups() {
		owned = append(owned, filepath.Join("nodegroups", group))
	}
	slices.Sort(owned)
	owned = append(owned, filepath.Join("hosts", k.Env.ID))
	data := value.NewDict()
	for _, root := range roots {
		for _, folder := range owned {
			if _, err := os.Stat(filepath.Join(root, folder)); errors.Is(err, fs.ErrNotExist) {
				continue
			}
			more, err := r.read(filepath.Join(root, folder), ".")
			if err != nil {
				return nil, err
			}
			value.Merge(data, more, false)
		}
	}
	return data, nil
}

func (r *folderReader) read(top, folder string) (*value.Dict, error) {
	if strings.Count(folder, "/") > maxFolderDepth {
		return nil, fmt.Errorf("%s is nested more than %d deep", top, maxFolderDepth)
	}
	entries, err := os.ReadDir(filepath.Join(top, folder))
	if err != nil {
		return nil, err
	}
	data := value.NewDict()
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		var content value.Value
		switch info, unreachable := os.Stat(filepath.Join(top, name)); {
		case unreachable != nil || !info.IsDir() && !info.Mode().IsRegular():
			continue
		case !info.IsDir():
			content, err = r.file(filepath.Join(top, name), folder+"/"+entry.Name())
		case entry.IsDir() || r.FollowLinks:
			content, err = r.read(top, name)
		default:
			content = value.NewDict()
		}
		if err != nil {
			return nil, err
		}
		data.Set(entry.Name(), content)
	}
	return data, nil
}

func (r *folderReader) file(name, relative string) (value.Value, error) {
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	text := string(content)
	if r.KeepNewline != true && !slices.ContainsFunc(value.Texts(value.Listify(r.KeepNewline)), func(pattern string) bool {
		return regex.Glob(pattern, relative) || regex.Glob(pattern, path.Clean(relative))
	}) {
		text = strings.TrimSuffix(text, "\n")
	}
	if hasShebang := strings.HasPrefix(text, "#!") && !strings.HasPrefix(text, "#!/"); r.Template && (hasShebang || r.Pipeline != "") {
		return r.compilation.data(render.Request{Name: name, Text: []byte(text), Pipeline: r.Pipeline})
	}
	return digest.TextOrBytes(text), nil
}
