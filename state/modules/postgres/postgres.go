// Package postgres manages PostgreSQL through psql, which runs as the server's own account so that peer
// authentication works. SQL travels on standard input with every name and value quoted, so none of it shows in
// the process list, and a role's password is hashed before it is sent.
package postgres

import (
	f "salt/state/function"
	"salt/state/modules/internal/ensure"
)

// Modules returns the postgres functions and the postgres_* states.
func Modules() []f.Module {
	pair := func(name string, present, absent f.State) f.Module {
		return f.Module{Name: "postgres_" + name, States: []f.State{present, absent}}
	}
	return []f.Module{
		{Name: "postgres", Functions: functions()},
		pair("user",
			f.DefineState("present", "Keep a role that may log in.", planUser),
			f.DefineState("absent", "Remove a role.", planRoleAbsent("User"))),
		pair("group",
			f.DefineState("present", "Keep a role that others belong to.", planGroup),
			f.DefineState("absent", "Remove a role.", planRoleAbsent("Group"))),
		pair("database",
			f.DefineState("present", "Keep a database.", planDatabase),
			f.DefineState("absent", "Drop a database, and end its sessions.", planDatabaseAbsent)),
		pair("schema",
			f.DefineState("present", "Keep a schema.", planSchema),
			f.DefineState("absent", "Drop an empty schema.", planSchemaAbsent)),
		pair("extension",
			f.DefineState("present", "Keep an extension in a database.", planExtension),
			f.DefineState("absent", "Drop an extension.", planExtensionAbsent)),
		pair("language",
			f.DefineState("present", "Keep a procedural language in a database.", planLanguage),
			f.DefineState("absent", "Drop a procedural language.", planLanguageAbsent)),
		pair("tablespace",
			f.DefineState("present", "Keep a tablespace.", planTablespace),
			f.DefineState("absent", "Drop an empty tablespace.", planTablespaceAbsent)),
		pair("privileges",
			f.DefineState("present", "Grant a role privileges, or membership of a group.", planGrant),
			f.DefineState("absent", "Revoke a role's privileges, or its membership.", planRevoke)),
		pair("cluster",
			f.DefineState("present", "Keep a cluster of Debian's pg_createcluster.", planCluster),
			f.DefineState("absent", "Stop a cluster and delete its data.", planClusterAbsent)),
		{Name: "postgres_initdb", States: []f.State{
			f.DefineState("present", "Initialise a data directory.", planInitdb),
		}},
	}
}

func functions() []f.Function {
	return []f.Function{
		ensure.Query("version", "Return the server's version.", version),
		f.Define("psql_query", "Run a query and return its rows.", ensure.OrEmpty(psqlQuery)),

		ensure.Query("db_list", "Describe the databases.", list(databases)),
		ensure.Query("db_exists", "Report whether a database exists.", exists(databases)),
		f.Define("db_create", "Create a database.", dbCreate),
		f.Define("db_alter", "Change a database's owner or tablespace.", dbAlter),
		f.Define("db_remove", "Drop a database, and end its sessions.", dbRemove),
		f.Define("owner_to", "Give a database and all that it holds to a role.", ownerTo),

		ensure.Query("tablespace_list", "Describe the tablespaces.", list(tablespaces)),
		ensure.Query("tablespace_exists", "Report whether a tablespace exists.", exists(tablespaces)),
		f.Define("tablespace_create", "Create a tablespace.", tablespaceCreate),
		f.Define("tablespace_alter", "Change a tablespace.", tablespaceAlter),
		f.Define("tablespace_remove", "Drop a tablespace.", tablespaceRemove),

		ensure.Query("user_list", "Describe the roles.", userList),
		ensure.Query("role_get", "Describe one role, or return None.", roleGet),
		ensure.Query("user_exists", "Report whether a role exists.", exists(roleNames)),
		f.Define("user_create", "Create a role that may log in.", userCreate),
		f.Define("user_update", "Change a role.", roleUpdate),
		f.Define("user_remove", "Drop a role.", roleRemove),
		f.Define("group_create", "Create a role that may not log in.", groupCreate),
		f.Define("group_update", "Change a role.", roleUpdate),
		f.Define("group_remove", "Drop a role.", roleRemove),

		ensure.Query("available_extensions", "Describe what can be installed.", list(availableExtensions)),
		ensure.Query("installed_extensions", "Describe a database's extensions.", list(installedExtensions)),
		ensure.Query("get_available_extension", "Describe one that can be installed.", get(availableExtensions)),
		ensure.Query("get_installed_extension", "Describe one that is installed.", get(installedExtensions)),
		ensure.Query("is_available_extension", "Report whether one can be installed.", exists(availableExtensions)),
		ensure.Query("is_installed_extension", "Report whether one is installed.", exists(installedExtensions)),
		ensure.Query("create_metadata", "Say what create_extension would have to do.", createMetadata),
		f.Define("create_extension", "Install, move or upgrade an extension.", createExtension),
		f.Define("drop_extension", "Drop an extension.", dropExtension),

		ensure.Query("schema_list", "Describe a database's schemas.", schemaList),
		ensure.Query("schema_get", "Describe one schema, or return None.", schemaGet),
		ensure.Query("schema_exists", "Report whether a schema exists.", schemaExists),
		f.Define("schema_create", "Create a schema.", schemaCreate),
		f.Define("schema_remove", "Drop an empty schema.", schemaRemove),

		ensure.Query("language_list", "List a database's languages.", languageList),
		ensure.Query("language_exists", "Report whether a language is installed.", languageExists),
		f.Define("language_create", "Install a language.", languageCreate),
		f.Define("language_remove", "Drop a language.", languageRemove),

		ensure.Query("privileges_list", "Return who holds what on an object.", privilegesList),
		ensure.Query("has_privileges", "Report whether a role holds privileges.", hasPrivileges),
		f.Define("privileges_grant", "Grant privileges.", privilegesGrant),
		f.Define("privileges_revoke", "Revoke privileges.", privilegesRevoke),

		ensure.Query("datadir_exists", "Report whether a data directory is initialised.", datadirExists),
		f.Define("datadir_init", "Initialise a data directory.", datadirInit),
		ensure.Query("cluster_list", "List Debian's clusters.", clusterList),
		ensure.Query("cluster_exists", "Report whether a cluster exists.", clusterExists),
		f.Define("cluster_create", "Create a cluster.", clusterCreate),
		f.Define("cluster_remove", "Delete a cluster and its data.", clusterRemove),
	}
}
