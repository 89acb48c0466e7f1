package mount

import (
	"strings"
	"testing"

	"salt/state/machine"
)

func TestOptionsAsTheKernelSpellsThem(t *testing.T) {
	for _, c := range []struct{ fstype, shown, inForce, amiss string }{
		{
			"nfs4", "rw,vers=4.2,rsize=524288,hard,proto=tcp,timeo=600",
			"vers=4 nfsvers=4 vers=4.2 tcp rsize=1048576 rsize=512k lock ac _netdev",
			"vers=3 nfsvers=4.1 udp soft rsize=8192 timeo=14 ro",
		},
		{"proc", "rw,hidepid=invisible", "hidepid=2 hidepid=invisible", "hidepid=1 hidepid=0"},
		{"proc", "rw", "hidepid=0", "hidepid=2"},
		{
			"btrfs", "rw,compress=zstd:3,discard=async,subvol=/@home,noacl",
			"compress=zstd compress discard subvol=@home", "compress=lzo compress=zstd:1 acl subvol=@",
		},
		{"xfs", "rw,logbsize=256k,prjquota", "logbsize=262144 pquota", "uquota"},
		{"cifs", "rw,vers=3.1.1,file_mode=0644", "vers=3 vers=default file_mode=644", "vers=2.1 vers=3.0"},
	} {
		m := &active{machine.Mount{Type: c.fstype, SuperOptions: strings.Split(c.shown, ",")}}
		for option := range strings.FieldsSeq(c.inForce + " " + c.amiss) {
			if got := m.shows(nil, option); got != among(c.inForce, option) {
				t.Errorf("%s showing %s: in force %s is %v", c.fstype, c.shown, option, got)
			}
		}
	}
}
