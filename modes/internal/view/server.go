package view

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"

	"salt/state/files"
	"salt/transport/wire"
)

// Tree is a master's file server.
type Tree interface {
	Envs(ctx context.Context) ([]string, error)
	// At returns a saltenv at a version that it returned before, or with "" as the job of this key first found it.
	At(ctx context.Context, key, saltenv, version string) (files.Browser, string, error)
}

// Server is the master's end of every view.
type Server struct {
	tree    Tree
	sealKey []byte
	clock   uint64
	recent  recentAnswers
}

// NewServer serves tree. Masters among which minions move must have the same sealKey.
func NewServer(tree Tree, sealKey []byte) *Server {
	return &Server{tree: tree, sealKey: sealKey, clock: rand.Uint64()}
}

func (s *Server) seal(saltenv, version string) string {
	mac := hmac.New(sha256.New, s.sealKey)
	fmt.Fprintf(mac, "%q %q", saltenv, version)
	return fmt.Sprintf("%x %s", mac.Sum(nil)[:16], version)
}

// saltenvs opens each saltenv of one request once.
type saltenvs struct {
	*Server
	key    string
	given  wire.TreeVersions
	opened map[string]saltenv
}

type saltenv struct {
	files.Browser
	version string
	fault   error
}

// mostSaltenvs bounds the work that one request can cause, since a peer chooses the names.
const mostSaltenvs = 1024

func (s *Server) open(key string, given wire.TreeVersions) saltenvs {
	return saltenvs{Server: s, key: key, given: given, opened: map[string]saltenv{}}
}

func (s saltenvs) get(ctx context.Context, name string) saltenv {
	env, ok := s.opened[name]
	if ok {
		return env
	}
	sealed := s.given[name]
	_, version, _ := strings.Cut(sealed, " ")
	switch {
	case len(s.opened) >= mostSaltenvs:
		return saltenv{fault: fmt.Errorf("one job may use at most %d saltenvs", mostSaltenvs)}
	case sealed != "" && !hmac.Equal([]byte(sealed), []byte(s.seal(name, version))):
		env.fault = fmt.Errorf("saltenv '%s': %w", name, files.ErrGone)
	default:
		env.Browser, env.version, env.fault = s.tree.At(ctx, s.key, name, version)
	}
	s.opened[name] = env
	return env
}

// Read answers wire.ReadTree.
func (s *Server) Read(ctx context.Context, read wire.TreeRead, send func(wire.TreePart) error) error {
	envs, buffer := s.open("", read.Versions), make([]byte, wire.FileChunk-32)
	for i, file := range read.Files {
		content, err := envs.get(ctx, file.Saltenv).open(ctx, file)
		last := wire.TreePart{Index: i, End: true}
		if err == nil {
			last.Data, err = sendAllButLast(content, buffer, func(data []byte) error {
				return send(wire.TreePart{Index: i, Data: data})
			})
			content.Close()
		}
		if errors.Is(err, files.ErrGone) || files.Missing(err) {
			last.Gone = true
		} else if err != nil {
			last.Fault = err.Error()
		}
		if err := send(last); err != nil {
			return err
		}
	}
	return nil
}

func (e saltenv) open(ctx context.Context, file wire.TreeFile) (io.ReadCloser, error) {
	if e.fault != nil {
		return nil, e.fault
	}
	entry, err := e.Stat(ctx, file.Saltenv, file.Path)
	if err != nil {
		return nil, err
	}
	if entry.Hash != file.Hash {
		return nil, files.ErrGone
	}
	content, err := files.OpenFile(entry.Local)
	if err != nil {
		return nil, err
	}
	if _, err := content.Seek(file.Offset, io.SeekStart); err != nil {
		content.Close()
		return nil, err
	}
	return content, nil
}

// sendAllButLast returns the last part, so that a small file and its end are one message.
func sendAllButLast(content io.Reader, buffer []byte, send func([]byte) error) ([]byte, error) {
	for {
		n, err := io.ReadFull(content, buffer)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return buffer[:n], nil
		}
		if err == nil {
			err = send(buffer)
		}
		if err != nil {
			return nil, err
		}
	}
}
