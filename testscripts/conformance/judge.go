package conformance

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pmezard/go-difflib/difflib"

	"salt/state/regex"
	"salt/state/value"
)

// Result is how one step went. Error says why it could not be played to its end.
type Result struct {
	Status         int
	Stdout, Stderr string
	Error          string
}

type placeholder struct {
	pattern *regexp.Regexp
	text    string
}

// volatile is what differs from run to run.
var volatile = sync.OnceValue(func() []placeholder {
	return []placeholder{
		{regexp.MustCompile(`\b20\d{18}(_\d+)?\b`), "<jid>"},
		{regexp.MustCompile(`\d{4}, \w{3} \d\d \d\d:\d\d:\d\d\.\d+`), "<date>"},
		{regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}(\+00:00)?`), "<stamp>"},
		{regexp.MustCompile(`(Started: )\d\d:\d\d:\d\d(\.\d+)?`), "${1}<time>"},
		{regexp.MustCompile(`(Duration:|Total run time:) +[\d.]+ +m?s`), "${1} <duration>"},
		{regexp.MustCompile(`(?m)^( *pid:\n *)\d+$`), "${1}<pid>"},
	}
})

func scrub(v value.Value) {
	items, _ := value.Items(v)
	for _, item := range items {
		scrub(item)
	}
	d, _ := v.(*value.Dict)
	for key, item := range d.All() {
		if scrub(item); slices.Contains([]value.Value{"start_time", "duration", "pid", "_stamp", "StartTime"}, key) {
			d.Set(key, "<any>")
		}
	}
}

// canonicalJSON returns text's documents in a fixed order and layout, if text is nothing but JSON objects and arrays.
func canonicalJSON(text string) (string, bool) {
	var documents []string
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil || raw[0] != '{' && raw[0] != '[' {
			slices.Sort(documents)
			return strings.Join(documents, "\n"), err == io.EOF //nolint:errorlint // the decoder returns it bare
		}
		document, err := value.ParseJSON(raw)
		if err != nil {
			return "", false
		}
		scrub(document)
		laidOut, _ := value.JSON(document, value.JSONStyle{Multiline: true, Indent: " ", SortKeys: true})
		documents = append(documents, laidOut)
	}
}

func normalise(text string) (lines []string) {
	for _, p := range volatile() {
		text = p.pattern.ReplaceAllString(text, p.text)
	}
	if canonical, ok := canonicalJSON(text); ok {
		text = canonical
	}
	for line := range strings.Lines(strings.TrimRight(text, " \t\r\n")) {
		lines = append(lines, strings.TrimRight(line, " \t\r\n"))
	}
	return lines
}

// fault says how got falls short of the step, or is empty.
func (s *step) fault(got Result) string {
	if got.Error != "" || s.command == "" {
		return got.Error
	}
	var faults []string
	if s.status != strconv.Itoa(got.Status) && (s.status != "!" || got.Status == 0) {
		faults = append(faults, fmt.Sprintf("exit status %d, want %s", got.Status, s.status))
	}
	for _, line := range s.patterns {
		pattern, err := regex.Compile(line[2:], regex.Multiline)
		if err != nil {
			return err.Error()
		}
		if found, _ := pattern.Search(got.Stdout + got.Stderr); (found != nil) != (line[0] == '~') {
			faults = append(faults, "does not hold: "+line, got.Stdout)
		}
	}
	if want, have := normalise(strings.Join(s.stdout, "\n")), normalise(got.Stdout); s.patterns == nil && !slices.Equal(want, have) {
		diff, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{
			A: difflib.SplitLines(strings.Join(want, "\n")), B: difflib.SplitLines(strings.Join(have, "\n")), FromFile: "want", ToFile: "got", Context: 2,
		})
		faults = append(faults, diff)
	}
	if len(faults) > 0 && got.Stderr != "" {
		faults = append(faults, "stderr: "+got.Stderr)
	}
	return strings.Join(faults, "\n")
}

// record makes got what the step expects.
func (s *step) record(got Result) {
	if got.Error != "" || s.command == "" {
		return
	}
	if s.patterns == nil {
		s.stdout = normalise(got.Stdout)
	}
	if s.status != "!" {
		s.status = strconv.Itoa(got.Status)
	}
}
