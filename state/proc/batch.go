package proc

import (
	"errors"
	"fmt"
	"strings"
)

// ShellLine is the Command.Line with which cmd.exe, at the path shell, runs text just as it is typed at its prompt.
func ShellLine(shell, text string) string { return `"` + shell + `" /d /v:off /s /c "` + text + `"` }

// BatchLine returns words as a line for cmd.exe, and the variables that it needs. No quoting hides a percent sign
// from cmd.exe, but it does not look into what it has expanded, so a word that is not plain travels in a variable.
func BatchLine(words []string) (line string, variables []string, _ error) {
	const plain = `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+:./\-`
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case strings.ContainsAny(word, "\r\n\x00"):
			return "", nil, errors.New("an argument of a batch file cannot hold a line break")
		case word == "":
			quoted[i] = `""`
		case strings.Trim(word, plain) == "":
			quoted[i] = word
		default:
			quoted[i] = fmt.Sprintf(`"%%SALT_WORD_%d%%"`, i)
			variables = append(variables, fmt.Sprintf("SALT_WORD_%d=%s", i, strings.ReplaceAll(word, `"`, `""`)))
		}
	}
	return strings.Join(quoted, " "), variables, nil
}
