package pkgrepo

import (
	"bytes"
	"encoding/base64"
	"slices"
	"testing"

	"salt/state/linefile"
)

func FuzzLine(f *testing.F) {
	f.Add("# deb [arch=amd64 signed-by=/k.gpg] https://a/ b main contrib # note")
	f.Add("#@edge https://a/edge")
	f.Fuzz(func(t *testing.T, line string) {
		if s, ok := parseLine(line); ok && s.uri[0] != '[' {
			if again, ok := parseLine(s.String()); !ok || again.String() != s.String() {
				t.Errorf("%q reads as %q", s, again)
			}
		}
		if e, ok := parseApkEntry(line); ok && e.url[0] != '#' {
			if again, _ := parseApkEntry(e.String()); again != e {
				t.Errorf("%q reads as %q", e, again)
			}
		}
	})
}

// Removing one source of a stanza leaves the others.
func FuzzStanzas(f *testing.F) {
	f.Add("# a\nTypes: deb deb-src\nURIs: https://a\nSuites: b\n c\nComponents: main\nSigned-By: /k\n\nEnabled: no\n")
	f.Fuzz(func(t *testing.T, text string) {
		lines := linefile.Split(text[:min(len(text), 300)]) // the sources grow by the cube
		before := parseFile(deb822Ext, lines)
		if len(before) == 0 {
			return
		}
		after := parseFile(deb822Ext, replaceSource(lines, before[0], nil))
		for _, s := range before {
			if !s.is(before[0]) && !slices.ContainsFunc(after, s.is) {
				t.Errorf("%q was lost", s)
			}
		}
	})
}

func FuzzSections(f *testing.F) {
	f.Add("# a\n[main]\nbaseurl=a\n  b\nenabled = 0\n\n; c\n[other]\nenabled=0\n")
	f.Fuzz(func(t *testing.T, text string) {
		lines := linefile.Split(text)
		start, end := locate(lines, "main")
		removed := slices.Concat(lines[:start], lines[end:])
		isOther := func(line string) bool {
			id, ok := heading(line)
			return ok && id != "main"
		}
		if slices.ContainsFunc(lines, isOther) != slices.ContainsFunc(removed, isOther) {
			t.Errorf("another section went with it: %q", removed)
		}
		if changed := section(lines[start:end]).with("enabled", "1"); !changed.settings().Has("enabled") {
			t.Errorf("the setting is not in %q", changed)
		}
	})
}

func FuzzArmor(f *testing.F) {
	f.Add([]byte("\x99\x00\x01k"))
	f.Add([]byte(armorStart + "\nVersion: 1\n\nmQAB\n=abcd\n" + armorEnd))
	f.Fuzz(func(t *testing.T, key []byte) {
		if binary, err := dearmor(key); (err == nil) != (len(binary) > 0) {
			t.Errorf("%q gives %q, %v", key, binary, err)
		}
		armored := armorStart + "\r\n\r\n" + base64.StdEncoding.EncodeToString(key) + "\r\n=abcd\r\n" + armorEnd
		if binary, _ := dearmor([]byte(armored)); !bytes.Equal(binary, key) {
			t.Errorf("%q came back as %q", key, binary)
		}
	})
}

func TestAStanzaIsDisabledByAnyOfAptsWords(t *testing.T) {
	for _, word := range []string{"no", "False", "off", "0", "without", "disable"} {
		st := stanza{"Types: deb", "URIs: file:/a", "Suites: b", "Enabled: " + word}
		if !st.sources()[0].disabled {
			t.Errorf("%q leaves it enabled", word)
		}
	}
}
