// Package rabbitmq manages RabbitMQ 3.8 and later through rabbitmqctl and rabbitmq-plugins. Passwords travel on
// standard input. Names never reach a shell, nor are they read as options.
package rabbitmq

import (
	f "salt/state/function"
	"salt/state/modules/internal/ensure"
)

// Modules returns the rabbitmq functions and the rabbitmq_* states.
func Modules() []f.Module {
	return []f.Module{
		{Name: "rabbitmq", Functions: functions()},
		{Name: "rabbitmq_user", States: []f.State{
			f.DefineState("present", "Keep a user, with its password, tags and permissions.", planUser),
			f.DefineState("absent", "Remove a user.", planUserAbsent),
		}},
		{Name: "rabbitmq_vhost", States: []f.State{
			f.DefineState("present", "Keep a virtual host.", planVhost),
			f.DefineState("absent", "Remove a virtual host and its queues.", planVhostAbsent),
		}},
		{Name: "rabbitmq_plugin", States: []f.State{
			f.DefineState("enabled", "Keep a plugin enabled.", planPlugin(true)),
			f.DefineState("disabled", "Keep a plugin disabled.", planPlugin(false)),
		}},
		{Name: "rabbitmq_policy", States: []f.State{
			f.DefineState("present", "Keep a policy.", planPolicy),
			f.DefineState("absent", "Remove a policy.", planPolicyAbsent),
		}},
	}
}

func functions() []f.Function {
	return []f.Function{
		ensure.Query("list_users", "Return each user's tags.", listUsers),
		ensure.Query("user_exists", "Report whether a user exists.", userExists),
		ensure.Query("check_password", "Report whether a user has a password.", checkPassword),
		f.Define("add_user", "Add a user.", addUser),
		f.Define("delete_user", "Remove a user.", deleteUser),
		f.Define("change_password", "Change a user's password.", changePassword),
		f.Define("clear_password", "Remove a user's password.", clearPassword),
		f.Define("set_user_tags", "Set a user's tags.", setUserTags),
		ensure.Query("list_permissions", "Return each user's permissions in a virtual host.", listPermissions),
		ensure.Query("list_user_permissions", "Return a user's permissions in each virtual host.", listUserPermissions),
		f.Define("set_permissions", "Set a user's permissions in a virtual host.", setPermissions),

		ensure.Query("list_vhosts", "List the virtual hosts.", listVhosts),
		ensure.Query("vhost_exists", "Report whether a virtual host exists.", vhostExists),
		f.Define("add_vhost", "Add a virtual host.", addVhost),
		f.Define("delete_vhost", "Remove a virtual host and its queues.", deleteVhost),
		ensure.Query("list_queues", "Describe the queues of the default virtual host.", listQueues),
		ensure.Query("list_queues_vhost", "Describe the queues of a virtual host.", listQueuesVhost),

		ensure.Query("list_policies", "Describe the policies of a virtual host.", listPolicies),
		ensure.Query("policy_exists", "Report whether a policy exists.", policyExists),
		f.Define("set_policy", "Set a policy.", setPolicy),
		f.Define("delete_policy", "Remove a policy.", deletePolicy),

		ensure.Query("list_available_plugins", "List the plugins.", listAvailablePlugins),
		ensure.Query("list_enabled_plugins", "List the enabled plugins.", listEnabledPlugins),
		ensure.Query("plugin_is_enabled", "Report whether a plugin is enabled.", pluginIsEnabled),
		f.Define("enable_plugin", "Enable a plugin.", enablePlugin),
		f.Define("disable_plugin", "Disable a plugin.", disablePlugin),

		ensure.Query("status", "Describe the node.", plain("status")),
		ensure.Query("cluster_status", "Describe the cluster.", plain("cluster_status")),
		f.Define("start_app", "Start the broker on a running node.", plain("start_app")),
		f.Define("stop_app", "Stop the broker, and leave the node running.", plain("stop_app")),
		f.Define("reset", "Delete all of a stopped broker's data.", plain("reset")),
		f.Define("force_reset", "The same, whatever the state of its cluster.", plain("force_reset")),
	}
}
