package wire

import "time"

// Errand is all that the binary on a host gets for one SSH connection, on the first stream that it
// opens. It answers there with a Report if asked, any Progress, and the Return.
type Errand struct {
	ID     MinionID `msgpack:"id"`
	Job    Job      `msgpack:"job"`
	Config Packed   `msgpack:"config"`
	// Settings and SecretKeys are as in Welcome.
	Settings   Packed   `msgpack:"settings"`
	SecretKeys []string `msgpack:"secret_keys,omitempty"`
	// Masking says that the pillar is needed before the job, to learn what is secret.
	Masking bool `msgpack:"masking,omitempty"`
	// Custom says that the tree has modules to sync.
	Custom bool `msgpack:"custom,omitempty"`
	Report bool `msgpack:"report,omitempty"`
	Wipe   bool `msgpack:"wipe,omitempty"`
}

// ErrandHeartbeat is the heartbeat of a link over SSH.
const ErrandHeartbeat = 15 * time.Second

// PublishOverSSH is Publish for the hosts of the master's own roster. The job is not stored, and ends with its caller.
const PublishOverSSH Method[Publication, Update] = "job.publish_ssh"
