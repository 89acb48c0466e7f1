package macpackage

import (
	"slices"
	"testing"
	"testing/fstest"
)

func TestEveryComponentIsNamed(t *testing.T) {
	ids, err := identifiers(fstest.MapFS{
		"0/Distribution":        {Data: []byte(`<installer-gui-script/>`)},
		"0/a.pkg/PackageInfo":   {Data: []byte(`<?xml version="1.0"?><pkg-info identifier="org.example.a"><bundle id="x"/></pkg-info>`)},
		"1/PackageInfo":         {Data: []byte(`<pkg-info version="1" identifier="org.example.b"/>`)},
		"1/Scripts/postinstall": {Data: []byte("#!/bin/sh")},
	})
	if err != nil || !slices.Equal(ids, []string{"org.example.a", "org.example.b"}) {
		t.Fatal(ids, err)
	}
}

func TestWhereAnApplicationGoes(t *testing.T) {
	for target, want := range map[string]string{
		"LocalSystem": "/Applications/A.app", "/opt": "/opt/A.app", "/opt/B.app": "/opt/B.app",
	} {
		if got := (request{Target: target}).destination("/Volumes/x/A.app"); got != want {
			t.Errorf("%s: %s", target, got)
		}
	}
}
