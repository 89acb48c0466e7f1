// Package mysql manages MySQL and MariaDB over their own protocol, so it needs no client program and puts nothing
// in the process list. Its own statements go one at a time, in UTF-8 and a known SQL mode, with every name and value
// quoted. A password is compared here, and is sent only to be set. No connection outlives its call.
package mysql

import (
	f "salt/state/function"
	"salt/state/modules/internal/ensure"
)

// Modules returns the mysql functions and the mysql_* states.
func Modules() []f.Module {
	return []f.Module{
		{Name: "mysql", Functions: functions()},
		{Name: "mysql_database", States: []f.State{
			f.DefineState("present", "Keep a database.", planDatabase),
			f.DefineState("absent", "Drop a database.", planDatabaseAbsent),
		}},
		{Name: "mysql_user", States: []f.State{
			f.DefineState("present", "Keep an account and its password.", planUser),
			f.DefineState("absent", "Drop an account.", planUserAbsent),
		}},
		{Name: "mysql_grants", States: []f.State{
			f.DefineState("present", "Grant an account privileges.", planGrant),
			f.DefineState("absent", "Revoke an account's privileges.", planRevoke),
		}},
		{Name: "mysql_query", States: []f.State{
			f.DefineState("run", "Run SQL.", planQuery),
			f.DefineState("run_file", "Run a file of SQL.", planQueryFile),
		}},
	}
}

func functions() []f.Function {
	return []f.Function{
		f.Define("query", "Run SQL.", query),
		f.Define("file_query", "Run a file of SQL.", fileQuery),
		ensure.Query("quote_identifier", "Quote a name for use in SQL.", quoteIdentifier),

		ensure.Query("version", "Return the server's version.", version),
		ensure.Query("status", "Return the server's counters.", status),
		ensure.Query("processlist", "List the server's sessions.", showing("SHOW FULL PROCESSLIST")),
		ensure.Query("showvariables", "List a session's variables.", showing("SHOW VARIABLES")),
		ensure.Query("showglobal", "List the server's variables.", showing("SHOW GLOBAL VARIABLES")),
		ensure.Query("get_master_status", "Return the position of the binary log.", masterStatus),
		ensure.Query("get_slave_status", "Describe a replica.", slaveStatus),
		ensure.Query("slave_lag", "Return a replica's lag in seconds; -1 for no replica, -2 if stopped.", slaveLag),
		ensure.Query("plugins_list", "List the plugins.", pluginsList),
		ensure.Query("plugin_status", "Return a plugin's status, or nothing.", pluginStatus),
		f.Define("plugin_add", "Install a plugin.", pluginAdd),
		f.Define("plugin_remove", "Uninstall a plugin.", pluginRemove),

		ensure.Query("db_list", "List the databases.", dbList),
		ensure.Query("db_exists", "Report whether a database exists.", dbExists),
		ensure.Query("db_get", "Return a database's character set and collation.", dbGet),
		ensure.Query("db_tables", "List a database's tables, or return False.", dbTables),
		f.Define("db_create", "Create a database.", dbCreate),
		f.Define("alter_db", "Change a database's character set or collation.", alterDB),
		f.Define("db_remove", "Drop a database.", dbRemove),
		f.Define("db_check", "Check a database's tables.", maintain("CHECK")),
		f.Define("db_repair", "Repair a database's tables.", maintain("REPAIR")),
		f.Define("db_optimize", "Optimise a database's tables.", maintain("OPTIMIZE")),

		ensure.Query("user_list", "List the accounts.", showing("SELECT User, Host FROM mysql.user")),
		ensure.Query("user_exists", "Report whether an account exists, and has a password.", userExists),
		ensure.Query("user_info", "Return an account's row of mysql.user.", userInfo),
		ensure.Query("user_grants", "List an account's grants, or return False.", userGrants),
		ensure.Query("verify_login", "Report whether a user can log in.", verifyLogin),
		f.Define("user_create", "Create an account.", userCreate),
		f.Define("user_chpass", "Change an account's password.", userChpass),
		f.Define("user_remove", "Drop an account.", userRemove),

		ensure.Query("grant_exists", "Report whether an account holds privileges.", grantExists),
		f.Define("grant_add", "Grant privileges.", grantAdd),
		f.Define("grant_revoke", "Revoke privileges.", grantRevoke),
	}
}
