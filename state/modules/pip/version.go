package pip

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// requirement is a package's name and the versions that will do, as in "django>=4,<5".
type requirement struct {
	text    string
	name    string // "" for a path or a URL that does not say
	clauses []string
}

func parseRequirement(text string) requirement {
	r := requirement{text: text}
	if _, egg, named := strings.Cut(text, "#egg="); named {
		r.name, _, _ = strings.Cut(egg, "&")
		return r
	}
	text, _, _ = strings.Cut(text, ";")
	rest := strings.TrimLeftFunc(text, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune("-_.", c) })
	name := text[:len(text)-len(rest)]
	if _, after, hasExtras := strings.Cut(rest, "]"); hasExtras {
		rest = after
	}
	rest = strings.Trim(strings.ReplaceAll(rest, " ", ""), "()")
	isFile := strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".whl") || strings.HasSuffix(name, ".tar.gz")
	switch {
	case isFile:
	case rest == "" || rest[0] == '@':
		r.name = name
	case strings.ContainsRune("<>=!~", rune(rest[0])):
		r.name, r.clauses = name, strings.Split(rest, ",")
	}
	return r
}

// normalName is the form in which package names compare.
func normalName(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return strings.ContainsRune("-_.", c) }), "-")
}

func (r requirement) allows(installed string) bool {
	return !slices.ContainsFunc(r.clauses, func(clause string) bool { return !meets(installed, clause) })
}

func meets(installed, clause string) bool {
	wanted := strings.TrimLeft(clause, "<>=!~")
	have, want := parseVersion(installed), parseVersion(strings.TrimSuffix(wanted, ".*"))
	order := have.compare(want)
	equal := order == 0 && (!strings.Contains(wanted, "+") || strings.EqualFold(installed, wanted))
	if strings.HasSuffix(wanted, ".*") {
		equal = have.startsWith(want.release)
	}
	switch clause[:len(clause)-len(wanted)] {
	case "==", "===":
		return equal
	case "!=":
		return !equal
	case "<":
		return order < 0 && (want.isEarly() || !have.isEarly() || !have.sameRelease(want))
	case "<=":
		return order <= 0
	case ">":
		return order > 0 && (want.isPost() || !have.isPost() || !have.sameRelease(want))
	case ">=":
		return order >= 0
	case "~=":
		return order >= 0 && have.startsWith(want.release[:max(len(want.release)-1, 0)])
	}
	return false // pip will say what is wrong with it
}

// version is a PEP 440 version, without its local part.
type version struct {
	release []int  // the epoch, then the numbers
	suffix  [5]int // the kind and number of a pre-release; the post-release; whether it is not, and which, dev release
}

// final is the kind of a version that is no pre-release.
const final = 4

// isEarly is true of pre-releases and dev releases. As in pip, "<2" leaves out 2rc1, and ">2" leaves out 2.post1.
func (v version) isEarly() bool { return v.suffix[0] != final || v.suffix[3] == 0 }

func (v version) isPost() bool { return v.suffix[2] >= 0 }

func (v version) sameRelease(other version) bool {
	other.suffix = v.suffix
	return v.compare(other) == 0
}

func parseVersion(text string) version {
	text, _, _ = strings.Cut(strings.TrimPrefix(strings.ToLower(text), "v"), "+")
	epoch, rest, hasEpoch := strings.Cut(text, "!")
	if !hasEpoch {
		epoch, rest = "0", text
	}
	number := func() int {
		digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
		rest = rest[len(digits):]
		n, _ := strconv.Atoi(digits) // none is 0
		return n
	}
	first, _ := strconv.Atoi(epoch)
	v := version{release: []int{first, number()}, suffix: [5]int{final, 0, -1, 1, 0}}
	for len(rest) > 1 && rest[0] == '.' && unicode.IsDigit(rune(rest[1])) {
		rest = rest[1:]
		v.release = append(v.release, number())
	}
	for rest != "" {
		before := len(rest)
		rest = strings.TrimLeft(rest, "-_.")
		word := rest[:len(rest)-len(strings.TrimLeftFunc(rest, unicode.IsLetter))]
		rest = strings.TrimLeft(rest[len(word):], "-_.")
		switch n := number(); word {
		case "a", "alpha", "b", "beta", "c", "rc", "pre", "preview":
			v.suffix[0], v.suffix[1] = min(int(word[0]-'a'), 2)+1, n
		case "post", "rev", "r", "":
			v.suffix[2] = n
		case "dev":
			if v.suffix[3], v.suffix[4] = 0, n; v.suffix[0] == final && v.suffix[2] < 0 {
				v.suffix[0] = 0 // before any pre-release
			}
		}
		if len(rest) == before {
			break
		}
	}
	return v
}

func padded(numbers []int, n int) []int {
	return slices.Concat(numbers, make([]int, max(n-len(numbers), 0)))
}

func (v version) startsWith(prefix []int) bool {
	return slices.Equal(padded(v.release, len(prefix))[:len(prefix)], prefix)
}

func (v version) compare(other version) int {
	n := max(len(v.release), len(other.release))
	return slices.Compare(append(padded(v.release, n), v.suffix[:]...), append(padded(other.release, n), other.suffix[:]...))
}
