package asn

import (
	"bytes"
	"encoding/asn1"
	"testing"

	"salt/state/value"
)

func FuzzName(f *testing.F) {
	f.Add(`CN=a\,b+OU=\23c,O=\ d\ ,C=NO,1.2.3=e`)
	f.Fuzz(func(t *testing.T, text string) {
		der, err := Name(text)
		if err != nil {
			return
		}
		if again, err := Name(NameText(der)); !bytes.Equal(again, der) {
			t.Fatalf("%q read back as %q (%v)", NameText(der), NameText(again), err)
		}
	})
}

func FuzzExtension(f *testing.F) {
	for i, text := range []string{
		"critical, CA:true, pathlen:1", "keyCertSign, cRLSign", "serverAuth, 1.2.3", "AB:CD", "keyid:always",
		"dirName:CN=a", "OCSP;URI:http://a", "DNS:a, IP:10.0.0.0/8, RID:1.2",
	} {
		f.Add(uint8(i), text)
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		k := kinds()[int(which)%len(kinds())]
		extensions, err := Extensions(k.places, value.NewDict(k.name, text), Parties{}, nil)
		if err != nil || len(extensions) == 0 {
			return
		}
		rest, err := asn1.Unmarshal(extensions[0].Value, new(asn1.RawValue))
		if err != nil || len(rest) > 0 || !Describe(extensions).Has(k.name) {
			t.Fatalf("%s became % x (%v)", k.name, extensions[0].Value, err)
		}
	})
}

func FuzzDER(f *testing.F) {
	name, _ := Name("CN=a,O=b")
	f.Add(name)
	f.Add(Bundle([][]byte{name}))
	f.Add(sequence(element(ipName, []byte{10, 0, 0}), element(directoryName, name)))
	f.Fuzz(func(t *testing.T, der []byte) {
		for _, k := range kinds() {
			if k.describe(read(der)).Len() == 0 {
				t.Fatal("nothing is said of", k.name)
			}
		}
		NameText(der)
		NameParts(der)
		if !bytes.Contains(der, Unbundle(der)) || !bytes.Equal(Unbundle(Bundle([][]byte{der})), der) {
			t.Fatal("a bundle does not give what it holds")
		}
	})
}
