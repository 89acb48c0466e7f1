package check

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/value"
)

// stateFile returns the SLS name of a file that holds states. Others are checked only if something includes them.
func (c *checker) stateFile(saltenv string, entry files.Entry) (string, bool) {
	stem, isSLS := strings.CutSuffix(entry.Path, ".sls")
	folders := strings.Split(path.Dir(entry.Path), "/")
	if !isSLS || entry.Kind != files.File || strings.Contains(stem, ".") || entry.Path == c.tree.TopPath() ||
		slices.ContainsFunc(folders, func(name string) bool { return strings.Trim(name, "_s") == "pillar" }) || c.inPillar(entry.Local) {
		return "", false
	}
	name := strings.ReplaceAll(strings.TrimSuffix(stem, "/init"), "/", ".")
	if r := c.render(saltenv, name); isReaction(r) || r.err == nil && (isData(r.file.Value) || isTop(stem, r.file.Value)) {
		delete(c.rendered, [2]string{saltenv, name})
		return "", false
	}
	return name, true
}

func (c *checker) inPillar(local string) bool {
	for _, folders := range absolute(c.pillarRoots).All() {
		for _, folder := range value.Texts(value.Listify(folders)) {
			if strings.HasPrefix(local, folder+string(filepath.Separator)) {
				return true
			}
		}
	}
	return false
}

// declarations lists the keys, such as "pkg.installed", under each ID of an SLS.
func declarations(data value.Value) (keys []string) {
	top, _ := data.(*value.Dict)
	for _, body := range top.All() {
		entries, isDict := body.(*value.Dict)
		if keys = append(keys, value.Texts(entries.Keys())...); !isDict {
			keys = append(keys, value.Str(body))
		}
	}
	return keys
}

// isReaction recognises a reactor's SLS: by the variables that only the reactor gives, or by what it calls.
func isReaction(r *rendering) bool {
	if r.err != nil {
		return strings.Contains(r.err.Error(), "'data' is undefined") || strings.Contains(r.err.Error(), "'tag' is undefined")
	}
	return slices.ContainsFunc(declarations(r.file.Value), func(key string) bool {
		return strings.Count(key, ".") == 2 && slices.Contains([]string{"local", "cmd", "runner", "wheel", "caller"}, key[:strings.Index(key, ".")])
	})
}

// isTop recognises a top file other than the one in use.
func isTop(stem string, data value.Value) bool {
	top, _ := data.(*value.Dict)
	return path.Base(stem) == "top" || strings.Contains(stem, "top") && top.Has("base")
}

// isData recognises a file that templates import: it has keys, and none looks like a state.
func isData(data value.Value) bool {
	top, _ := data.(*value.Dict)
	if top.Len() == 0 || top.Has("include") || top.Has("extend") {
		return false
	}
	for _, body := range top.All() {
		entries, _ := body.(*value.Dict)
		for key, arguments := range entries.All() {
			module, _, dotted := strings.Cut(value.Str(key), ".")
			if _, isList := value.Items(arguments); isList && (dotted || saltFunctions(module) != nil) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(declarations(data), func(key string) bool {
		module, _, dotted := strings.Cut(key, ".")
		return dotted && saltFunctions(module) != nil
	})
}
