package slsutil

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"salt/state/function"
	"salt/state/jinja"
)

const maxBannerWidth = 10_000

// The default wording is Salt's, or every file that has a banner would change.
func banner(_ context.Context, _ *function.Env, a struct {
	Width   int     `arg:"width" default:"72" doc:"The width of the box."`
	Comment string  `arg:"commentchar" default:"#" doc:"What starts and ends each line."`
	Border  string  `arg:"borderchar" default:"#" doc:"The character of the top and bottom lines."`
	Start   *string `arg:"blockstart" doc:"A line before the box."`
	End     *string `arg:"blockend" doc:"A line after it."`
	Title   string  `arg:"title" default:"THIS FILE IS MANAGED BY SALT - DO NOT EDIT" doc:"The centred heading."`
	Text    string  `arg:"text" default:"The contents of this file are managed by Salt. Any changes to this file may be overwritten automatically and without warning." doc:"The text below it."`
	Newline bool    `arg:"newline" doc:"End with a newline."`
}) (string, error) {
	size := utf8.RuneCountInString
	left, right := strings.TrimRight(a.Comment, " \t"), strings.TrimSpace(a.Comment)
	room := a.Width - size(left) - size(right) - 2
	if room <= 0 {
		return "", errors.New("Width is too small to render banner")
	} else if a.Width > maxBannerWidth {
		return "", errors.New("Width is too large to render banner")
	}
	_, first := utf8.DecodeRuneInString(a.Border)
	border := a.Comment + strings.Repeat(a.Border[:first], room+2) + right
	spacer := a.Comment + strings.Repeat(" ", max(a.Width-2*size(a.Comment), 0)) + a.Comment
	boxed := func(line string, indent int) string {
		return left + strings.Repeat(" ", 1+indent) + line + strings.Repeat(" ", room-size(line)-indent+1) + right
	}
	var lines []string
	if a.Start != nil {
		lines = append(lines, *a.Start)
	}
	lines = append(lines, border, spacer)
	for _, line := range jinja.Wrap(a.Title, room) {
		spare := room - size(line)
		lines = append(lines, boxed(line, spare/2+spare&room&1))
	}
	lines = append(lines, spacer)
	for _, line := range jinja.Wrap(a.Text, room) {
		lines = append(lines, boxed(line, 0))
	}
	if lines = append(lines, border); a.End != nil {
		lines = append(lines, *a.End)
	}
	if a.Newline {
		lines = append(lines, "")
	}
	return strings.Join(lines, "\n"), nil
}
