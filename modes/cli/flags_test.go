package cli

import (
	"slices"
	"strings"
	"testing"

	"salt/modes/invoke"
)

func TestSortArguments(t *testing.T) {
	for line, want := range map[string]string{
		"* f -b2 --out json a": "--batch-size=2 --out=json | * f a",
		"-vLt5 a f":            "--verbose --list --timeout=5 | a f",
		"--asy a -- f -x --y":  "--async | a f -x --y",
		"a - -b -1":            "--batch-size=-1 | a -",
	} {
		flags, words, err := sortArguments(publishCommand().allFlags(), strings.Fields(line))
		if got := strings.Join(slices.Concat(flags, []string{"|"}, words), " "); got != want || err != nil {
			t.Errorf("%s: got %s, %v", line, got, err)
		}
	}
}

func TestNoModeHasAFlagTwice(t *testing.T) {
	for _, m := range append(modes(), mode{command: publishCommand}) {
		seen := map[string]bool{}
		for _, flag := range m.command().allFlags() {
			for _, name := range flag.Names() {
				if seen[name] {
					t.Errorf("salt %s has %s twice", m.word, name)
				}
				seen[name] = true
			}
		}
	}
}

// FuzzArguments checks that sorting is final, and that every word can be typed and sent.
func FuzzArguments(f *testing.F) {
	f.Add("-vLt5\x00a,b\x00f\x00--out=json\x00k={a: [1, '2']}\x00--\x00-x")
	known := publishCommand().allFlags()
	f.Fuzz(func(t *testing.T, line string) {
		flags, words, err := sortArguments(known, strings.Split(line, "\x00"))
		if err != nil {
			return
		}
		again, sameWords, err := sortArguments(known, slices.Concat(flags, []string{"--"}, words))
		if err != nil || !slices.Equal(again, flags) || !slices.Equal(sameWords, words) {
			t.Fatalf("%q and %q became %q and %q: %v", flags, words, again, sameWords, err)
		}
		args, kwargs := invoke.Parse(words, nil)
		if call, err := invoke.NewCall("f", args, kwargs); err == nil {
			if _, err := call.Args.Unpack(); err != nil {
				t.Fatalf("%q cannot be read back: %v", words, err)
			}
		}
	})
}
