package modules

import (
	"slices"

	"salt/state/function"
	"salt/state/modules/certificates"
	"salt/state/modules/docker"
	"salt/state/modules/mysql"
	"salt/state/modules/postgres"
	"salt/state/modules/rabbitmq"
	"salt/state/modules/secrets"
)

// serviceModules are about servers, containers, certificates and secrets.
func serviceModules() []function.Module {
	return slices.Concat(
		certificates.Modules(),
		[]function.Module{secrets.SDBModule(), secrets.VaultModule()},
		docker.Modules(),
		mysql.Modules(),
		onUnix(postgres.Modules()),
		onUnix(rabbitmq.Modules()),
	)
}

func onUnix(modules []function.Module) []function.Module {
	for i, module := range modules {
		modules[i] = module.On(function.Unix)
	}
	return modules
}
