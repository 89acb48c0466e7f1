package wintask

import (
	"encoding/xml"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzDefinition(f *testing.F) {
	f.Add("2030-12-31", "3:05 PM", "5 minutes", `"<a> & b"`)
	f.Fuzz(func(t *testing.T, date, clock, repeat, arguments string) {
		d := definition{Action: "Execute", Trigger: "Daily", Date: date, Time: clock, Repeat: repeat, Arguments: arguments}
		document, err := d.document("")
		unprintable := strings.ContainsFunc(arguments, func(r rune) bool { return !unicode.IsPrint(r) })
		if err != nil || unprintable || !utf8.ValidString(arguments) {
			return
		}
		var task struct {
			Arguments string `xml:"Actions>Exec>Arguments"`
		}
		if err := xml.Unmarshal([]byte(document), &task); err != nil || task.Arguments != arguments {
			t.Fatalf("%s (%v)", document, err)
		}
	})
}
