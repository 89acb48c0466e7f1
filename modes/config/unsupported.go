package config

import (
	"fmt"
	"strings"

	"salt/state/regex"
	"salt/state/value"
)

// gap is a group of Salt's settings that would change behaviour or security, and that we do not act on.
// Settings that only tune Python Salt's processes, caches and sockets need no entry.
type gap struct {
	keys    string // globs
	neutral value.Value
	instead string
}

func gaps() []gap {
	return []gap{
		{"open_mode", nil, "keys are always checked; use auto_accept or autosign_file"},
		{"autosign_grains autosign_grains_dir", nil, "use autosign_file, or a reactor on salt/auth"},
		{"permissive_pki_access", nil, "the key folders stay private"},
		{"master_sign_pubkey verify_master_pubkey_sign always_verify_signature master_use_pubkey_signature",
			nil, "pin the master with master_finger"},
		{"minion_sign_messages require_minion_sign_messages ssl fips_mode", nil, "the link is always mutual TLS 1.3"},
		{"transport", "zeromq", "there is one transport, TLS over TCP"},
		{"order_masters syndic_*", nil, "there is no syndic; see cluster_postgres"},
		{"cluster_id cluster_peers cluster_pki_dir", nil, "see cluster_postgres"},
		{"master_job_cache", "local_cache", "jobs are kept in the master's store; see event_return"},
		{"ext_job_cache cache_jobs", nil, "jobs are kept in the master's store; see event_return"},
		{"job_cache", true, "every job is stored; see keep_jobs_seconds and job_cache_bytes"},
		{"minion_data_cache enforce_mine_cache", true, "grains and pillar are always kept for targeting"},
		{"cache", "localfs", "minion data is kept in the master's store"},
		{"thorium_* queue_dirs", nil, "there is no Thorium, and there are no queues"},
		{"hgfs_remotes svnfs_remotes minionfs_* s3.buckets", nil, "files come from roots and gitfs"},
		{"gitfs_user gitfs_password gitfs_privkey gitfs_pubkey gitfs_passphrase git_pillar_user git_pillar_password git_pillar_privkey git_pillar_pubkey git_pillar_passphrase",
			nil, "git uses its own SSH and credential settings"},
		{"snapper_states", nil, "no snapshots are taken"},
		{"process_count_max", -1, "jobs are not queued by number"},
		{"mine_get", nil, "restrict entries with allow_tgt"},
		{"minion_blackout_whitelist", nil, "set it in pillar"},
		{"eauth_acl_module auth.ldap.minion_stripdomains permissive_acl keep_acl_in_token token_expire_user_override", nil, "ACLs come from external_auth alone"},
		{"rest_tornado rest_wsgi", nil, "salt-api reads rest_cherrypy"},
		{"master_failback", nil, "a minion stays with the master that it failed over to"},
		{"source_interface_name source_ret_port", nil, "use source_address"},
		{"http_proxy", nil, "set HTTP_PROXY and HTTPS_PROXY in the daemon's environment"},
		{"disable_returners disable_grains", nil, "these cannot be switched off"},
		{"log_granular_levels log_fmt_* log_datefmt* log_rotate_*", nil, "see log_level and log_format, and rotate with logrotate"},
		{"range_server", nil, "there is no range targeting"},
	}
}

// unsupported words a notice for each written setting that falls in a gap.
func unsupported(written *value.Dict) []string {
	var notices []string
	for _, g := range gaps() {
		for glob := range strings.FieldsSeq(g.keys) {
			for key, v := range written.All() {
				harmless := value.Equal(v, g.neutral) || g.neutral == nil && !value.Truthy(v)
				harmless = harmless || key == "master_sign_pubkey" && value.Truthy(written.Get("python_minions"))
				if !harmless && regex.Glob(glob, value.Str(key)) {
					notices = append(notices, fmt.Sprintf("the setting '%s' is not supported and has no effect: %s", key, g.instead))
				}
			}
		}
	}
	return notices
}
