package files

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"salt/state/source"
)

// SourceHash is a source_hash argument with what is needed to read it.
type SourceHash struct {
	// Text is a hash, TYPE=HASH, or the location of a file of hashes.
	Text    string
	Saltenv string
	// Name (source_hash_name), Target and Source pick a line from a file of hashes, in this order.
	Name, Target, Source string
}

// ResolveHash returns the digest that a source_hash stands for.
func (c *Client) ResolveHash(ctx context.Context, h SourceHash, options Download) (Digest, error) {
	if !filepath.IsAbs(h.Text) && !strings.Contains(h.Text, "://") {
		return parseDigest(h.Text)
	}
	l, err := Locate(h.Text, h.Saltenv)
	if err != nil {
		return Digest{}, err
	}
	data, err := c.FetchAll(ctx, l, Download{Opts: options.Opts, Insecure: options.Insecure})
	if Missing(err) {
		return Digest{}, fmt.Errorf("Source hash file %s not found", l)
	} else if err != nil {
		return Digest{}, err
	}
	digest, ok := h.pick(source.Decode(data))
	if !ok {
		return digest, fmt.Errorf("Source hash file %s holds no hash", l)
	}
	return digest, nil
}

// parseDigest reads HASH or TYPE=HASH.
func parseDigest(text string) (Digest, error) {
	hashType, sum, typed := strings.Cut(strings.ToLower(text), "=")
	if !typed {
		hashType, sum = "", hashType
	}
	hashType, sum = strings.TrimSpace(hashType), strings.TrimSpace(sum)
	implied := hashTypeOfHex(sum)
	if implied == "" {
		return Digest{}, fmt.Errorf("Source hash %s format is invalid. Give an md5, sha1, sha224, sha256, sha384 or sha512 hash, "+
			"alone or as TYPE=HASH, or the path or URL of a file of hashes.", text)
	}
	if typed && hashType != implied {
		return Digest{}, fmt.Errorf("Invalid length (%d) for hash type '%s'. Leave the type out, or change it to '%s'", len(sum), hashType, implied)
	}
	return Digest{Type: implied, Sum: sum}, nil
}

func hashTypeOfHex(word string) string {
	if strings.Trim(word, "0123456789abcdef") != "" {
		return ""
	}
	return HashTypeOf(len(word))
}

// pick returns the hash on the line that best names the file, else the first.
func (h SourceHash) pick(text string) (Digest, bool) {
	sourcePath, _, _ := strings.Cut(h.Source, "?")
	names := [][]string{{h.Name}, {h.Target, path.Base(h.Target)}, {h.Source, path.Base(sourcePath)}}
	found := make([]Digest, len(names)+1)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		digest := firstHash(line)
		for rank, spellings := range names {
			for _, name := range spellings {
				if spellings[0] != "" && mentions(line, name) {
					found[rank] = cmp.Or(found[rank], digest)
				}
			}
		}
		found[len(names)] = cmp.Or(found[len(names)], digest)
	}
	best := cmp.Or(found...)
	return best, best.Sum != ""
}

func firstHash(line string) Digest {
	for word := range strings.FieldsFuncSeq(strings.ToLower(line), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if hashType := hashTypeOfHex(word); hashType != "" {
			return Digest{Type: hashType, Sum: word}
		}
	}
	return Digest{}
}

// mentions knows the forms "HASH  name", "name  HASH" and "SHA256 (name) = HASH".
func mentions(line, name string) bool {
	if before, ok := strings.CutSuffix(line, name); ok {
		return before != "" && strings.ContainsAny(before[len(before)-1:], " \t/\\*")
	}
	return strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"\t") || strings.Contains(line, "("+name+")")
}
