package secret

import (
	"slices"
	"strings"

	"salt/state/value"
)

// A value that a secret replaces is most likely the secret before it, which nothing knows any longer.

// maskReplacedLines hides, in a unified diff that is masked already, what the lines with secrets replace.
func maskReplacedLines(text string) string {
	if !strings.HasPrefix(text, "@@ -") && !strings.Contains(text, "\n@@ -") {
		return text
	}
	lines := strings.Split(text, "\n")
	hunks := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "@@ -") })
	for start := hunks; start < len(lines); start++ {
		end := start
		for end < len(lines) && lines[end] != "" && strings.IndexByte(`-+\`, lines[end][0]) >= 0 {
			end++
		}
		maskReplacedIn(lines[start:end])
		start = end
	}
	return strings.Join(lines, "\n")
}

// settingOf returns what a changed line sets: its text up to the first separator after a word.
func settingOf(line string) string {
	content := strings.TrimLeft(line[1:], " \t")
	end := strings.IndexAny(content, "=: \t")
	if end <= 0 || strings.Contains(content[:end], Mask) {
		return ""
	}
	return content[:end]
}

func indentOf(line string) int { return len(line) - 1 - len(strings.TrimLeft(line[1:], " \t")) }

// maskReplacedIn works on one run of removed and added lines.
func maskReplacedIn(block []string) {
	// leads holds, by setting, what stands before the secret on an added line.
	leads, plain, removed := map[string]string{}, map[string]bool{}, map[string]bool{}
	for _, line := range block {
		switch lead, _, masked := strings.Cut(line[1:], Mask); {
		case line[0] == '-':
			removed[settingOf(line)] = true
		case line[0] == '+' && masked:
			leads[settingOf(line)] = lead
		case line[0] == '+':
			plain[settingOf(line)] = true
		}
	}
	// A secret that has a line to itself, or whose setting is new, could replace any line that is not accounted for.
	unplaced := false
	for setting := range leads {
		unplaced = unplaced || setting == "" || !removed[setting]
	}
	foldedFrom := -1 // the indent of the line before, if that was masked and may go on
	for i, line := range block {
		if line[0] != '-' {
			continue
		}
		setting := settingOf(line)
		lead, replaced := leads[setting]
		switch {
		case replaced && setting != "":
			block[i], foldedFrom = "-"+sharedLead(line[1:], lead, setting)+Mask, indentOf(line)
		case foldedFrom >= 0 && indentOf(line) > foldedFrom, unplaced && (setting == "" || !plain[setting]):
			block[i] = "-" + Mask
		default:
			foldedFrom = -1
		}
	}
}

// sharedLead is how much of a removed line can stay: what the added line has before its secret, or else the setting.
func sharedLead(content, lead, setting string) string {
	if strings.HasPrefix(content, lead) {
		return lead
	}
	return content[:strings.Index(content, setting)+len(setting)+1]
}

// maskReplacedValue hides the old value of a change whose new value was masked.
func maskReplacedValue(before, masked *value.Dict) {
	for _, keys := range [][2]string{{"old", "new"}, {"before", "after"}} {
		old, isText := masked.Get(keys[0]).(string)
		now, wasText := before.Get(keys[1]).(string)
		if isText && wasText && old != "" && now != masked.Get(keys[1]) {
			masked.Set(keys[0], Mask)
		}
	}
}
