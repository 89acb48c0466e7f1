package pkgrepo

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/linefile"
	"salt/state/value"
)

// section is the lines of one repository in a .repo file, from its heading on.
type section []string

func heading(line string) (id string, ok bool) {
	line = strings.TrimRight(line, " \t")
	return strings.Trim(line, "[]"), strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]")
}

// locate returns an empty span at the end if there is no such section.
// The comments and blanks before the next one are left out.
func locate(lines []string, id string) (start, end int) {
	start = slices.IndexFunc(lines, func(line string) bool {
		name, ok := heading(line)
		return ok && name == id
	})
	if start < 0 {
		return len(lines), len(lines)
	}
	end = start + 1
	for i := end; i < len(lines); i++ {
		if _, next := heading(lines[i]); next {
			break
		} else if !isRemark(lines[i]) {
			end = i + 1
		}
	}
	return start, end
}

func isRemark(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#' || line[0] == ';'
}

func continues(line string) bool { return !isRemark(line) && (line[0] == ' ' || line[0] == '\t') }

func (s section) settings() *value.Dict {
	settings, key := value.NewDict(), ""
	for _, line := range s {
		if name, text, ok := strings.Cut(line, "="); continues(line) && key != "" {
			settings.Set(key, settings.Text(key)+"\n"+strings.TrimSpace(line))
		} else if ok && !isRemark(line) {
			key = strings.TrimSpace(name)
			settings.Set(key, strings.TrimSpace(text))
		}
	}
	return settings
}

// with returns the section with a setting changed, or removed if it is None.
func (s section) with(key string, v value.Value) section {
	start := slices.IndexFunc(s, func(line string) bool {
		name, _, _ := strings.Cut(line, "=")
		return strings.TrimRight(name, " \t") == key
	})
	end := start + 1
	if start < 0 {
		start, end = len(s), len(s)
	}
	for end < len(s) && continues(s[end]) {
		end++
	}
	var lines []string
	if v != nil {
		lines = []string{key + "=" + value.Str(v)}
	}
	return slices.Concat(s[:start], lines, s[end:])
}

// editSection changes one section of a file, which it starts if there is none.
func editSection(path, id string, change func(section) section) error {
	return linefile.Edit(path, 0o644, func(lines []string) ([]string, error) {
		start, end := locate(lines, id)
		s := section(lines[start:end])
		if len(s) == 0 {
			s = section{"[" + id + "]"}
		}
		return slices.Concat(lines[:start], change(s), lines[end:]), nil
	})
}

// removeSection also removes a file that then holds nothing but comments.
func removeSection(path, id string) error {
	emptied := false
	err := linefile.Edit(path, 0o644, func(lines []string) ([]string, error) {
		start, end := locate(lines, id)
		lines = slices.Delete(lines, start, end)
		emptied = !slices.ContainsFunc(lines, func(line string) bool { return !isRemark(line) })
		return lines, nil
	})
	if err == nil && emptied {
		return os.Remove(path)
	}
	return err
}

// readSections returns the settings of each section of the files, with the key "file".
func readSections(glob string) (*value.Dict, error) {
	all := value.NewDict()
	paths, _ := filepath.Glob(glob)
	for _, path := range paths {
		lines, err := linefile.Read(path)
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			if id, ok := heading(line); ok && !all.Has(id) {
				start, end := locate(lines, id)
				all.Set(id, section(lines[start:end]).settings())
				all.Dict(id).Set("file", path)
			}
		}
	}
	return all, nil
}

func checkSettingName(name string) error {
	if name == "" || strings.ContainsAny(name, "=[#; \t\r\n") {
		return fmt.Errorf("%q is not the name of a setting", name)
	}
	return nil
}
