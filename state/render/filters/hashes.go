package filters

import (
	"crypto/rand"
	"crypto/sha1"
	"fmt"
	"math/big"

	"salt/state/digest"
	"salt/state/jinja"
	"salt/state/seeded"
	"salt/state/value"
)

func hashFilters() table {
	filters := table{
		"base64_encode": func(c *jinja.Call) value.Value { return digest.Encode(c.Text("instr")) },
		"base64_decode": func(c *jinja.Call) value.Value { return checked[value.Value](c)(digest.Decode(c.Text("instr"))) },
		"hmac_compute":  func(c *jinja.Call) value.Value { return digest.Sign(c.Text("string"), c.Text("shared_secret")) },
		"hmac": func(c *jinja.Call) value.Value {
			return digest.Verify(c.Text("string"), c.Text("shared_secret"), c.Text("challenge_hmac"))
		},
		"uuid":        nameUUID,
		"random_hash": randomHash,
		"rand_str":    randomHash,
		"random_str":  randomText,
		"random_sample": func(c *jinja.Call) value.Value {
			return checked[*value.List](c)(seeded.Sample(c.Items("value"), c.Int("size"), c.Optional("seed", nil)))
		},
		"random_shuffle": func(c *jinja.Call) value.Value {
			items := c.Items("value")
			return checked[*value.List](c)(seeded.Sample(items, len(items), c.Optional("seed", nil)))
		},
	}
	for _, algorithm := range []string{"md5", "sha1", "sha256", "sha512"} {
		filters[algorithm] = func(c *jinja.Call) value.Value { return checked[string](c)(digest.Hex(algorithm, c.Text("instr"))) }
	}
	return filters
}

// saltNamespace is the namespace of Salt's version 5 UUIDs.
const saltNamespace = "\x91\x63\x3e\xbf\x1c\x86\x5e\x33\x93\x5a\x28\x06\x1f\x4b\x48\x0e"

func nameUUID(c *jinja.Call) value.Value {
	id := sha1.Sum([]byte(saltNamespace + c.Text("val")))
	id[6], id[8] = id[6]&0x0f|0x50, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
}

func randomHash(c *jinja.Call) value.Value {
	limit := big.NewInt(int64(max(c.OptionalInt("size", 9999999999), 0)))
	n := checked[*big.Int](c)(rand.Int(rand.Reader, limit.Add(limit, big.NewInt(1))))
	return checked[string](c)(digest.Hex(c.OptionalText("hash_type", "md5"), n.String()))
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	rand.Read(data)
	return data
}

func randomText(c *jinja.Call) value.Value {
	size := max(c.OptionalInt("size", 32), 0)
	c.CheckText(size)
	return digest.Encode(string(randomBytes(size)))[:size]
}
