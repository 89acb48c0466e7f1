package pillar

import (
	"context"
	"sync"

	"salt/state/function"
	"salt/state/value"
)

// Local is the function.PillarSource of a masterless minion. It reads nothing until it is asked, and logs faults.
type Local struct {
	// OnDecrypt, if set before first use, is told the texts that gpg decrypted.
	OnDecrypt func(texts []string)

	host     *function.Host
	compiler func() (*Compiler, error)

	mu      sync.Mutex
	current *value.Dict
}

// NewLocal returns host's own pillar. Each prepare, which may register kinds, is run before the first compilation.
func NewLocal(host *function.Host, prepare ...func(*Compiler)) *Local {
	return &Local{host: host, compiler: sync.OnceValues(func() (*Compiler, error) {
		compiler, err := NewCompiler(host)
		for i := 0; i < len(prepare) && err == nil; i++ {
			prepare[i](compiler)
		}
		return compiler, err
	})}
}

// Current implements function.PillarSource.
func (l *Local) Current(ctx context.Context) (_ *value.Dict, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		l.current, err = l.Compile(ctx, function.PillarRequest{})
	}
	return l.current, err
}

// Compile implements function.PillarSource.
func (l *Local) Compile(ctx context.Context, request function.PillarRequest) (*value.Dict, error) {
	compiler, err := l.compiler()
	if err != nil {
		return nil, err
	}
	result := compiler.compile(ctx, l.host.ID, l.host.GrainSource, request)
	if l.OnDecrypt != nil {
		l.OnDecrypt(result.Decrypted)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, fault := range result.Faults {
		l.host.Log.Error("Pillar: " + fault.Error())
	}
	return result.Data, nil
}

// Refresh implements function.PillarSource. The next use compiles afresh.
func (l *Local) Refresh(context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = nil
	return nil
}
