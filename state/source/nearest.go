package source

import "strings"

// Nearest returns the candidate that name is most likely a misspelling of, or "".
func Nearest(name string, candidates []string) string {
	best, limit := "", min(len(name)/3+1, 3)+1
	for _, candidate := range candidates {
		if candidate == name || max(len(candidate)-len(name), len(name)-len(candidate)) >= limit {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < limit && d < len(name) {
			best, limit = candidate, d
		}
	}
	return best
}

// Suggestion returns " Did you mean 'x'?" for the Nearest candidate, or "".
func Suggestion(name string, candidates []string) string {
	if nearest := Nearest(name, candidates); nearest != "" {
		return " Did you mean '" + nearest + "'?"
	}
	return ""
}

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			substitution := previous[j-1]
			if a[i-1] != b[j-1] {
				substitution++
			}
			row[j] = min(previous[j]+1, row[j-1]+1, substitution)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
