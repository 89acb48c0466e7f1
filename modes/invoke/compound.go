package invoke

import (
	"errors"

	"salt/state/value"
	"salt/transport/wire"
)

// NewCalls is NewCall for a client's list of functions. Of several, each has its own item of args, and all the keywords.
func NewCalls(names []string, args []value.Value, kwargs *value.Dict) (calls []wire.Call, _ error) {
	// The caller may not yet be known to be anyone, so the keywords must not multiply.
	const mostRepeated = 1 << 20
	repeated := 0
	for i, name := range names {
		own := args
		if len(names) > 1 {
			own = nil
			if i < len(args) {
				own = value.Listify(args[i])
			}
		}
		call, err := NewCall(name, own, kwargs)
		if err != nil {
			return nil, err
		}
		if i > 0 && kwargs.Len() > 0 {
			repeated += len(call.Args)
		}
		if repeated > mostRepeated {
			return nil, errors.New("kwarg is too large to give to so many functions")
		}
		calls = append(calls, call)
	}
	return calls, nil
}
