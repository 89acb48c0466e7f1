package python

import (
	"encoding/base64"
	"unicode/utf8"

	"salt/modes/invoke"
	"salt/state/value"
	"salt/transport/wire"
)

// translated rewrites the job that salt-cp sends, since a Python minion's cp.recv takes other arguments.
// That one can put text into a folder; only cp.recv_chunked takes bytes, a mode or a further part.
func translated(call wire.Call) wire.Call {
	if call.Function != "cp.recv" {
		return call
	}
	args, given := invoke.Arguments(call, func(string) bool { return false })
	if len(args) != 2 || raw(args[0]) == "" {
		return call
	}
	dest, content := raw(args[0]), raw(args[1])
	name, kwargs := "cp.recv", value.NewDict("files", value.NewDict(given.Text("name"), content), "dest", dest)
	if args[1] == nil || given.Has("mode") || given.Has("append") || !utf8.ValidString(content) {
		name, kwargs = "cp.recv_chunked", value.NewDict("dest", dest, "chunk", nil, "compressed", false)
		kwargs.Update(value.NewDict("append", given.Has("append"), "mode", given.Get("mode")))
		if args[1] != nil {
			kwargs.Set("chunk", base64.StdEncoding.EncodeToString([]byte(content)))
		}
	}
	call, _ = invoke.NewCall(name, nil, kwargs) // it was packed before
	return call
}
