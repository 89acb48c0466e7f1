package service

import (
	"slices"
	"testing"
)

// A drop-in has the last word, whatever the unit's own file holds.
func FuzzInstallSection(f *testing.F) {
	f.Add("[Install]\nWantedBy=a.target \\\n b.target\nAlso=%p-helper@%i.service\n[Service]\nAlso=c\n")
	f.Fuzz(func(t *testing.T, text string) {
		install := parseInstallSection("a@b.service", []string{text, "[Install]\nWantedBy=\nWantedBy=%i.target\n"})
		if !install.hasRules || !slices.Equal(install.wantedBy, []string{"b.target"}) {
			t.Errorf("it reads as %+v", install)
		}
	})
}
