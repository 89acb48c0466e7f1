// Package log is the execution module with which templates write to the log.
package log

import (
	"context"
	"log/slog"

	"salt/state/function"
	"salt/state/value"
)

const levelCritical = slog.LevelError + 4

// Module returns the log module.
func Module() function.Module {
	return function.Module{Name: "log", Functions: []function.Function{
		at("debug", slog.LevelDebug), at("info", slog.LevelInfo), at("warning", slog.LevelWarn),
		at("error", slog.LevelError), at("exception", slog.LevelError), at("critical", levelCritical),
	}}
}

type arguments struct {
	Message value.Value `arg:"message,required" doc:"What to log."`
}

func at(name string, level slog.Level) function.Function {
	return function.Query(name, "Log a message at the level that the function's name gives.", func(ctx context.Context, env *function.Env, a arguments) (bool, error) {
		if env.Log.Enabled(ctx, level) {
			env.Log.Log(ctx, level, value.Str(a.Message))
		}
		return true, nil
	})
}
