package docker

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"salt/state/value"
)

func FuzzArguments(f *testing.F) {
	fields := strings.Fields("PortBindings ExposedPorts Binds Volumes Ulimits Devices Memory RestartPolicy " +
		"Healthcheck BlkioDeviceReadBps Env Links Labels Cmd")
	for i, text := range []string{
		"[::1]:80-81:90-91/udp", "53/udp,80", "/a:/b:ro", "/a", "nofile=1:2", "/dev/a:/dev/b:r", "1.5gb", "on-failure:3",
		"test=true", "/dev/a:1m", "A=b,C", "a:b", "a=b", "sh -c 'a b'",
	} {
		f.Add(uint8(i), text)
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		if strings.Count(text, "-") > 2 { // each range may be 65,536 ports
			return
		}
		field := fields[int(which)%len(fields)]
		converted, err := converterOf(field)(text)
		if err != nil {
			return
		}
		if _, err := value.JSON(converted, value.JSONStyle{}); err != nil {
			t.Fatalf("%s cannot be sent: %v", field, err)
		}
		sections := value.NewDict(hostSection, value.NewDict(field, converted))
		if found := (receipt{}).differences(sections, sections); found.Len() > 0 {
			t.Fatal("it differs from itself:", value.Repr(found))
		}
	})
}

func FuzzOutput(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x00\x00\x00\x01a\x02\x00\x00\x00\x00\x00\x00\x02bc"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var printed output
		err := printed.read(io.NopCloser(bytes.NewReader(stream)), false)
		both := printed.both.Len()
		if both != printed.stdout.Len()+printed.stderr.Len() || err == nil && (len(stream)-both)%8 != 0 {
			t.Fatalf("read %q (%v)", printed.both.String(), err)
		}
	})
}
