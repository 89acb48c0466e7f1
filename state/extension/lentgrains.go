package extension

import (
	"context"
	"os"
	"path/filepath"

	"salt/state/function"
	"salt/state/store"
	"salt/state/value"
)

func lentGrainsFile(host *function.Host) string {
	return filepath.Join(host.CacheDir, "python_salt_grains")
}

// LentGrains returns Python Salt's grains as GatherLentGrains last found them, or nil. It starts nothing.
func LentGrains(host *function.Host) *value.Dict {
	if pythonSalt(host) == "" {
		return nil
	}
	text, _ := os.ReadFile(lentGrainsFile(host)) // without the file there are none yet
	parsed, _ := value.ParseJSON(text)
	grains, _ := parsed.(*value.Dict)
	return grains
}

// GatherLentGrains asks Python Salt for its grains, if the config names one. After a failure, which it logs, the old ones stand.
func GatherLentGrains(ctx context.Context, env *function.Env) {
	if pythonSalt(env.Host) == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, borrowLimit)
	defer cancel()
	answer, err := (*set)(nil).ask(ctx, env, borrowedFile(Grains, "core"), value.NewDict("do", "grains"))
	var text string
	if err == nil {
		text, err = value.JSON(answer.Dict("return").Dict("grains"), value.JSONStyle{})
	}
	if err == nil {
		err = store.OwnDir(env.CacheDir, 0o755)
	}
	if err == nil {
		err = store.WriteFile(lentGrainsFile(env.Host), []byte(text), 0o600)
	}
	if err != nil {
		env.Log.Error("Python Salt's grains were not gathered: " + err.Error())
	}
	for _, name := range value.Texts(value.Listify(answer.Dict("return").Get("extensions"))) {
		noteBorrowed(env.Host, Grains, name)
	}
}
