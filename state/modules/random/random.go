// Package random is the execution module for random text and numbers. Text comes from
// the system's secure source, and a seeded number is the one that Python Salt gives.
package random

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math/big"

	"salt/state/digest"
	"salt/state/function"
	"salt/state/modules/shadow"
	"salt/state/seeded"
	"salt/state/value"
)

// Module returns the random module.
func Module() function.Module {
	return function.Module{Name: "random", Functions: []function.Function{
		function.Query("get_str", "Return a random string.", randomString),
		function.Query("hash", "Return a string's hash in hex.", hash),
		function.Query("str_encode", "Encode a string in base64.", encode),
		function.Query("shadow_hash", "Return a password's hash for /etc/shadow.", shadowHash),
		function.Query("rand_int", "Return a number from start to end.", randomInt),
		function.Query("seed", "Return a number below range that is always the same for one minion.", seed),
		function.Query("sample", "Pick some items of a list.", sample),
		function.Query("shuffle", "Return a list in random order.", shuffle),
	}}
}

const maxLength = 1 << 20

const (
	lowercase   = "abcdefghijklmnopqrstuvwxyz"
	uppercase   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits      = "0123456789"
	punctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	whitespace  = " \t\n\r\v\f"
)

func randomString(_ context.Context, _ *function.Env, a struct {
	Length      int    `arg:"length" default:"20" doc:"How many characters."`
	Chars       string `arg:"chars" doc:"The characters to choose from, in place of the classes."`
	Lowercase   bool   `arg:"lowercase" default:"true" doc:"Use a to z."`
	Uppercase   bool   `arg:"uppercase" default:"true" doc:"Use A to Z."`
	Digits      bool   `arg:"digits" default:"true" doc:"Use 0 to 9."`
	Punctuation bool   `arg:"punctuation" default:"true" doc:"Use ASCII punctuation."`
	Whitespace  bool   `arg:"whitespace" doc:"Use white space."`
	Printable   bool   `arg:"printable" doc:"Use all of these."`
}) (string, error) {
	classes := ""
	for i, wanted := range []bool{a.Lowercase, a.Uppercase, a.Digits, a.Punctuation, a.Whitespace} {
		if wanted || a.Printable {
			classes += [...]string{lowercase, uppercase, digits, punctuation, whitespace}[i]
		}
	}
	if a.Printable {
		a.Chars = ""
	}
	return choose([]rune(cmp.Or(a.Chars, classes)), a.Length)
}

func choose(alphabet []rune, length int) (string, error) {
	if len(alphabet) == 0 {
		return "", errors.New("there are no characters to choose from")
	} else if length > maxLength {
		return "", fmt.Errorf("'length' may be at most %d", maxLength)
	}
	text := make([]rune, max(length, 0))
	for i := range text {
		n, err := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet))))
		if err != nil {
			return "", err
		}
		text[i] = alphabet[n.Int64()]
	}
	return string(text), nil
}

func hash(_ context.Context, _ *function.Env, a struct {
	Text      string `arg:"value,required" doc:"The string."`
	Algorithm string `arg:"algorithm" default:"sha512" doc:"The hash."`
}) (string, error) {
	return digest.Hex(a.Algorithm, a.Text)
}

func encode(_ context.Context, _ *function.Env, a struct {
	Text    string `arg:"value,required" doc:"The string."`
	Encoder string `arg:"encoder,unsupported" default:"base64"`
}) (string, error) {
	return digest.Encode(a.Text), nil
}

func shadowHash(_ context.Context, _ *function.Env, a struct {
	Salt      string  `arg:"crypt_salt" doc:"The salt; random by default."`
	Password  *string `arg:"password" doc:"The password; random by default."`
	Algorithm string  `arg:"algorithm" default:"sha512" doc:"sha512, sha256 or md5."`
}) (string, error) {
	return shadow.Crypt(*cmp.Or(a.Password, new(rand.Text())), a.Salt, a.Algorithm)
}

type seedArgs struct {
	Seed value.Value `arg:"seed" doc:"Makes the result the same each time."`
}

func below(n int, seed value.Value) (int, error) {
	if n < 1 {
		return 0, errors.New("the range is empty, or too large")
	}
	return seeded.New(seed).Below(n), nil
}

func randomInt(_ context.Context, _ *function.Env, a struct {
	Start int `arg:"start" default:"1" doc:"The lowest number."`
	End   int `arg:"end" default:"10" doc:"The highest."`
	seedArgs
}) (int, error) {
	n, err := below(a.End-a.Start+1, a.Seed)
	return a.Start + n, err
}

func seed(_ context.Context, env *function.Env, a struct {
	Range int         `arg:"range" default:"10" doc:"One more than the highest number."`
	Seed  value.Value `arg:"hash" doc:"The seed; the minion's id by default."`
}) (int, error) {
	if a.Seed == nil {
		a.Seed = env.ID
	}
	return below(a.Range, a.Seed)
}

type listArgs struct {
	Items []value.Value `arg:"value,required" doc:"The list."`
}

func sample(_ context.Context, _ *function.Env, a struct {
	listArgs
	Size int `arg:"size,required" doc:"How many items."`
	seedArgs
}) (*value.List, error) {
	return seeded.Sample(a.Items, a.Size, a.Seed)
}

func shuffle(_ context.Context, _ *function.Env, a struct {
	listArgs
	seedArgs
}) (*value.List, error) {
	return seeded.Sample(a.Items, len(a.Items), a.Seed)
}
