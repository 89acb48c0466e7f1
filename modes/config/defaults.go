package config

import (
	"os"

	"salt/state/account"
	"salt/state/value"
)

// commonDefaults are Salt's, for the settings that we act on or that templates read from opts.
func commonDefaults(role string) *value.Dict {
	user := "root"
	if os.Geteuid() != 0 {
		user = account.UserName(os.Geteuid())
	}
	roots := func(dir string) *value.Dict {
		return value.NewDict("base", value.NewList("/srv/"+dir, "/srv/spm/"+dir))
	}
	opts := value.NewDict(
		"__role", role,
		"__cli", "salt-"+role,
		"user", user,
		"root_dir", "/",
		"pki_dir", "/etc/salt/pki/"+role,
		"cachedir", "/var/cache/salt/"+role,
		"sock_dir", "/var/run/salt/"+role,
		"pidfile", "/var/run/salt-"+role+".pid",
		"log_file", "/var/log/salt/"+role,
		"log_level", "warning",
		"log_level_logfile", nil,
		"log_format", "text",
		"default_include", role+".d/*.conf",
		"publish_port", 4505,
		"ipv6", nil,
		"hash_type", "sha256",
		"loop_interval", 60,

		"file_roots", roots("salt"),
		"fileserver_backend", value.NewList("roots"),
		"fileserver_followsymlinks", true,
		"fileserver_ignoresymlinks", false,
		"file_ignore_glob", value.NewList(),
		"file_ignore_regex", value.NewList(),
		"pillar_roots", roots("pillar"),
		"ext_pillar", value.NewList(),
		"ext_pillar_first", false,
		"pillarenv", nil,
		"pillarenv_from_saltenv", false,
		"pillar_opts", false,
		"pillar_merge_lists", false,
		"pillar_source_merging_strategy", "smart",
		"pillar_raise_on_missing", false,
		"pillar_safe_render_error", true,

		"renderer", "jinja|yaml",
		"jinja_env", value.NewDict(),
		"jinja_sls_env", value.NewDict(),
		"jinja_lstrip_blocks", false,
		"jinja_trim_blocks", false,
		"saltenv", nil,
		"lock_saltenv", false,
		"default_top", "base",
		"env_order", value.NewList(),
		"top_file_merging_strategy", "merge",
		"state_top", "top.sls",
		"state_top_saltenv", nil,
		"state_auto_order", true,
		"state_events", false,
		"state_output", "full",
		"state_output_diff", false,
		"state_output_profile", true,
		"state_verbose", true,
		"failhard", false,
		"test", false,
		"nodegroups", value.NewDict(),
		"schedule", value.NewDict(),
		"color", true,
	)
	placeDefaults(opts, role)
	return opts
}

func minionDefaults() *value.Dict {
	opts := commonDefaults("minion")
	opts.Update(value.NewDict(
		"id", nil,
		"master", "salt",
		"master_port", 4506,
		"master_type", "str",
		"master_finger", "",
		"random_master", false,
		"file_client", "remote",
		"acceptance_wait_time", 10,
		"ping_interval", 0,
		"heartbeat_interval", 10,
		"return_spool_bytes", 256<<20,
		"minion_id_caching", true,
		"grains", value.NewDict(),
		"beacons", value.NewDict(),
		"mine_enabled", true,
		"mine_interval", 60,
		"startup_states", "",
		"sls_list", value.NewList(),
		"top_file", "",
		"backup_mode", "",
		"sudo_user", "",
		"loop_interval", 1,
		"multiprocessing", true,
		"providers", value.NewDict(),
	))
	return opts
}

func masterDefaults() *value.Dict {
	opts := commonDefaults("master")
	opts.Update(value.NewDict(
		"interface", "0.0.0.0",
		"ret_port", 4506,
		"file_client", "local",
		"timeout", 5,
		"gather_job_timeout", 10,
		"keep_jobs_seconds", 86400,
		"job_cache_bytes", 1<<30,
		"auto_accept", false,
		"autosign_file", nil,
		"autoreject_file", nil,
		"max_minions", 0,
		"file_recv", false,
		"file_recv_max_size", 100,
		"presence_events", false,
		"publisher_acl", value.NewDict(),
		"publisher_acl_blacklist", value.NewDict(),
		"sudo_acl", false,
		"peer", value.NewDict(),
		"peer_run", value.NewDict(),
		"external_auth", value.NewDict(),
		"token_expire", 43200,
		"netapi_enable_clients", value.NewList(),
		"reactor", value.NewList(),
		"reactor_worker_threads", 10,
		"reactor_worker_hwm", 10000,
		"event_return", "",
		"worker_threads", 5,
		"audit_log", "/var/log/salt/audit.jsonl",
	))
	return opts
}
