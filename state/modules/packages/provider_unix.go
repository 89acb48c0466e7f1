//go:build unix

package packages

import "salt/state/function"

func managerOf(env *function.Env) (manager, error) {
	system, err := SystemOf(env)
	return system.manager(env), err
}
