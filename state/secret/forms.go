package secret

import (
	"html"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"salt/state/value"
	"salt/state/yaml"
)

// pliable are the characters at which a writer folds a line, or that it doubles or escapes in a quotation.
const pliable = " \t\r\n'\"\\"

// isFiller reports whether folding, quoting or a diff's margin may put c into a text.
func isFiller(c byte) bool { return c == '+' || c == '-' || strings.IndexByte(pliable, c) >= 0 }

// skeleton is what stays of a text however it is folded or quoted.
func skeleton(text string) string {
	kept := make([]byte, 0, len(text))
	for i := range len(text) {
		if !isFiller(text[i]) {
			kept = append(kept, text[i])
		}
	}
	return string(kept)
}

// fromSkeleton turns spans of text's skeleton, whose starts and ends both rise, into spans of text.
func fromSkeleton(text string, spans []span) []span {
	starts, ends, kept := 0, 0, 0
	placed := make([]span, len(spans))
	for i := 0; i < len(text) && ends < len(spans); i++ {
		if isFiller(text[i]) {
			continue
		}
		if starts < len(spans) && spans[starts].from == kept {
			placed[starts].from = i
			starts++
		}
		kept++
		if spans[ends].to == kept {
			placed[ends].to = i + 1
			ends++
		}
	}
	return placed
}

func longEnough(text string) bool { return utf8.RuneCountInString(text) >= shortest }

// formsOf lists what a secret looks like on its way out: the texts to find as they are, and the skeletons.
func formsOf(secret string) (exact, skeletons []string) {
	for _, form := range slices.Concat(strings.Split(secret, "\n"), escapes(secret), phrases(secret)) {
		form = strings.TrimSpace(form)
		if !longEnough(form) {
			continue
		}
		exact = append(exact, form)
		if bones := skeleton(form); strings.ContainsAny(form, pliable) && longEnough(bones) {
			skeletons = append(skeletons, bones)
		}
	}
	slices.Sort(exact)
	slices.Sort(skeletons)
	return slices.Compact(exact), slices.Compact(skeletons)
}

// escapes returns a secret whole, as it is and as Python, JSON, a URL, HTML and YAML write it.
func escapes(secret string) []string {
	inside := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	ascii, _ := value.JSON(secret, value.JSONStyle{ASCII: true}) // text always encodes
	plain, _ := value.JSON(secret, value.JSONStyle{})
	inURL := url.QueryEscape(secret)
	forms := []string{
		secret, inside(value.Repr(secret)), inside(ascii), inside(plain),
		inURL, strings.ReplaceAll(inURL, "+", "%20"), html.EscapeString(secret),
	}
	if strings.ContainsFunc(secret, func(r rune) bool { return r > unicode.MaxASCII }) {
		dumped, _ := yaml.Dump(secret, yaml.Style{})
		if dumped = strings.TrimSpace(dumped); len(dumped) > 2 && dumped[0] == '"' {
			forms = append(forms, inside(dumped))
		}
	}
	return forms
}

// phrases returns each run of three words of a long passphrase, since a diff may show only one line of it folded.
func phrases(secret string) (runs []string) {
	const folded, words, distinctive = 40, 3, 12
	if len(secret) < folded || strings.Contains(strings.TrimSpace(secret), "\n") {
		return nil
	}
	fields := strings.Fields(secret)
	for i := 0; i+words <= len(fields); i++ {
		if run := strings.Join(fields[i:i+words], " "); len(run) >= distinctive {
			runs = append(runs, run)
		}
	}
	return runs
}
