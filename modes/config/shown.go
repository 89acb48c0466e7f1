package config

import (
	"regexp"

	"salt/state/secret"
	"salt/state/value"
)

// Shown returns the settings as a remote user may see them: without what would let them log in as another, or reach a database.
func (m *Master) Shown() *value.Dict {
	shown := m.Opts.Clone()
	hide(shown, regexp.MustCompile(`(?i)(secret|bindpw|pass|passwd|password|passphrase|token|secret_id|(secret|api|access)_?key|_postgres)$`))
	credentials := regexp.MustCompile(`://[^/@\s]+@`)
	return secret.Rewrite(shown, func(text string) string { return credentials.ReplaceAllString(text, "://"+secret.Mask+"@") }).(*value.Dict)
}

// hide masks what lies under the keys that match. Remotes and external pillars keep theirs inside lists.
func hide(settings value.Value, secretKey *regexp.Regexp) {
	items, _ := value.Items(settings)
	for _, item := range items {
		hide(item, secretKey)
	}
	entries, _ := settings.(*value.Dict)
	for key, setting := range entries.All() {
		if _, isDict := setting.(*value.Dict); !isDict && secretKey.MatchString(value.Str(key)) {
			entries.Set(key, secret.Mask)
		} else {
			hide(setting, secretKey)
		}
	}
}
