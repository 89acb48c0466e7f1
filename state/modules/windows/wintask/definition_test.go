package wintask

import (
	"encoding/xml"
	"strings"
	"testing"
)

func TestATaskIsWellFormedAndKeepsItsText(t *testing.T) {
	d := definition{
		User: "app", Password: "hunter2", Action: "Execute", Cmd: "a.exe", Arguments: `"<a> & b"`,
		Trigger: "Weekly", Weeks: 2, Weekdays: []string{"Friday"}, Time: "3:05 PM", Repeat: "1 hour", Limit: "3 days",
	}
	document, err := d.document("")
	var task struct {
		Arguments string `xml:"Actions>Exec>Arguments"`
		Start     string `xml:"Triggers>CalendarTrigger>StartBoundary"`
		Every     string `xml:"Triggers>CalendarTrigger>Repetition>Interval"`
	}
	if err != nil || xml.Unmarshal([]byte(document), &task) != nil || strings.Contains(document, d.Password) {
		t.Fatal(document, err)
	}
	if task.Arguments != d.Arguments || task.Start != "2001-01-01T15:05:00" || task.Every != "PT1H" {
		t.Errorf("%+v", task)
	}
	for _, spoil := range []func(*definition){
		func(d *definition) { d.Time = "1410" }, func(d *definition) { d.Weekdays = nil },
		func(d *definition) { d.Trigger = "Monthly" }, func(d *definition) { d.Limit = "soon" },
	} {
		spoilt := d
		spoil(&spoilt)
		if _, err := spoilt.document(""); err == nil {
			t.Errorf("%+v was accepted", spoilt)
		}
	}
}
