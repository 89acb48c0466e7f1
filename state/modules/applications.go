package modules

import (
	"salt/state/function"
	"salt/state/modules/apache"
	"salt/state/modules/gem"
	"salt/state/modules/hg"
	"salt/state/modules/ldap3"
	"salt/state/modules/nginx"
	"salt/state/modules/npm"
	"salt/state/modules/rsync"
	"salt/state/modules/rvm"
	"salt/state/modules/supervisord"
	"salt/state/modules/webutil"
)

// applicationModules are about web servers, and the tools that deploy and run applications.
func applicationModules() []function.Module {
	return append(apache.Modules(),
		gem.Module(),
		hg.Module(),
		ldap3.Module(),
		nginx.Module(),
		npm.Module(),
		rsync.Module(),
		rvm.Module().On(function.Unix),
		supervisord.Module().On(function.Unix),
		webutil.Module(),
	)
}
