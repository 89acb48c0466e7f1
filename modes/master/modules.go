package master

import (
	"salt/modes/master/dispatch"
	"salt/modes/master/internal/backup"
	"salt/modes/master/orchestrate"
	"salt/modes/master/runners"
	"salt/state/function"
	"salt/state/modules/secrets"
)

func (s *Server) runnerModules() []function.Module {
	return append(runners.Modules(s.Dispatcher), orchestrate.Runners(), s.reactor.Runners(),
		s.pillars.runners(), s.clusterRunners(), backup.Runners(s.Config, s.Store),
		s.pillars.vaultRunners(), secrets.SDBModule(), s.bootstrapRunners(), s.convertRunners())
}

func (s *Server) wheelModules(d *dispatch.Dispatcher) []function.Module {
	return append(runners.Wheel(d), s.ring.Wheel())
}

// Declared is the modules that only a master has.
type Declared struct{ Runners, Wheel, Orchestration []function.Module }

// Declarations returns them for their names and documentation alone.
func Declarations() Declared {
	var s Server
	return Declared{append(s.runnerModules(), syncRunners(newSyncer())), s.wheelModules(nil), orchestrate.Modules(nil)}
}
