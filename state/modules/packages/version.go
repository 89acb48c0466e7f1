package packages

import (
	"cmp"
	"slices"
	"strings"

	"salt/state/regex"
)

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// span splits s where its bytes stop passing test.
func span(s string, test func(byte) bool) (head, rest string) {
	n := 0
	for n < len(s) && test(s[n]) {
		n++
	}
	return s[:n], s[n:]
}

func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func cutEpoch(version string) (epoch, rest string) {
	if epoch, rest = span(version, isDigit); strings.HasPrefix(rest, ":") {
		return epoch, rest[1:]
	}
	return "", version
}

func splitVersion(version string) (epoch, upstream, release string) {
	epoch, upstream = cutEpoch(version)
	if at := strings.LastIndexByte(upstream, '-'); at >= 0 {
		return epoch, upstream[:at], upstream[at+1:]
	}
	return epoch, upstream, ""
}

// compareDebian orders versions as dpkg does.
func compareDebian(a, b string) int {
	epochA, upstreamA, releaseA := splitVersion(a)
	epochB, upstreamB, releaseB := splitVersion(b)
	return cmp.Or(compareNumbers(epochA, epochB), compareDebianPart(upstreamA, upstreamB), compareDebianPart(releaseA, releaseB))
}

func compareDebianPart(a, b string) int {
	weight := func(s string) int {
		switch {
		case s == "" || isDigit(s[0]):
			return 0
		case s[0] == '~':
			return -1
		case isLetter(s[0]):
			return int(s[0])
		}
		return int(s[0]) + 256
	}
	for a != "" || b != "" {
		if order := cmp.Compare(weight(a), weight(b)); order != 0 {
			return order
		} else if weight(a) != 0 {
			a, b = a[1:], b[1:]
			continue
		}
		var numberA, numberB string
		numberA, a = span(a, isDigit)
		numberB, b = span(b, isDigit)
		if order := compareNumbers(numberA, numberB); order != 0 {
			return order
		}
	}
	return 0
}

// compareRPM orders versions as rpm does for a dependency: one without a release equals any release.
func compareRPM(a, b string) int { return compareEditions(a, b, compareRPMPart) }

func compareEditions(a, b string, comparePart func(a, b string) int) int {
	epochA, upstreamA, releaseA := splitVersion(a)
	epochB, upstreamB, releaseB := splitVersion(b)
	if releaseA == "" || releaseB == "" {
		releaseA, releaseB = "", ""
	}
	return cmp.Or(compareNumbers(epochA, epochB), comparePart(upstreamA, upstreamB), comparePart(releaseA, releaseB))
}

func compareRPMPart(a, b string) int {
	const tilde, end, caret, word, number = 0, 1, 2, 3, 4
	next := func(s string) (kind int, segment, rest string) {
		_, s = span(s, func(c byte) bool { return !isDigit(c) && !isLetter(c) && c != '~' && c != '^' })
		switch {
		case s == "":
			return end, "", ""
		case s[0] == '~':
			return tilde, "", s[1:]
		case s[0] == '^':
			return caret, "", s[1:]
		case isDigit(s[0]):
			segment, rest = span(s, isDigit)
			return number, segment, rest
		}
		segment, rest = span(s, isLetter)
		return word, segment, rest
	}
	for {
		kindA, segmentA, restA := next(a)
		kindB, segmentB, restB := next(b)
		order := strings.Compare(segmentA, segmentB)
		if kindA == number {
			order = compareNumbers(segmentA, segmentB)
		}
		if order = cmp.Or(cmp.Compare(kindA, kindB), order); order != 0 || kindA == end {
			return order
		}
		a, b = restA, restB
	}
}

// judge decides whether versions meet conditions.
type judge struct {
	compare      func(a, b string) int
	ignoreEpoch  *bool
	allowUpdates bool
}

func isExact(conditions string) bool { return !strings.ContainsAny(conditions, "<>!,") }

func (j judge) anyMeets(versions []string, conditions string) bool {
	return slices.ContainsFunc(versions, func(version string) bool { return j.meets(version, conditions) })
}

func (j judge) meets(version, conditions string) bool {
	if conditions == "" {
		return true
	}
	for condition := range strings.SplitSeq(conditions, ",") {
		operator, wanted := span(strings.TrimSpace(condition), func(c byte) bool { return strings.IndexByte("<>=!", c) >= 0 })
		have, wanted := version, strings.TrimSpace(wanted)
		if j.ignoreEpoch != nil && *j.ignoreEpoch || j.ignoreEpoch == nil && !strings.ContainsAny(operator, "<>") && !strings.Contains(wanted, ":") {
			_, have = cutEpoch(have)
			_, wanted = cutEpoch(wanted)
		}
		order := j.compare(have, wanted)
		if strings.Contains(wanted, "*") && !strings.ContainsAny(operator, "<>") {
			// rpm's ordering would pass over the star, and call 1.0 equal to 1.0.*.
			if order = cmp.Or(order, -1); regex.Glob(wanted, have) {
				order = 0
			}
		}
		var met bool
		switch operator {
		case "", "=", "==":
			met = order == 0 || order > 0 && j.allowUpdates && isExact(conditions)
		case "!=":
			met = order != 0
		default:
			met = strings.Contains(operator, [...]string{"<", "=", ">"}[order+1])
		}
		if !met {
			return false
		}
	}
	return true
}
