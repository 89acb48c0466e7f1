package master

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"salt/transport/pki"
)

// loadKeys reads the master's identity, vouched for by its RSA key if it has one, and returns the folder of our keys.
func (s *Server) loadKeys() (keyDir string, err error) {
	if err := s.loadRSA(); err != nil {
		return "", err
	}
	keyDir = pki.Folder(s.Config.PKIDir, "master")
	if s.identity, err = pki.Load(keyDir, "master"); err != nil || s.rsa == nil {
		return keyDir, err
	}
	s.identity, err = s.identity.VouchedBy(s.rsa)
	return keyDir, err
}

// loadRSA makes a key only for python_minions: where Python Salt would look for it, unless ours is there already.
func (s *Server) loadRSA() (err error) {
	dir, beside := s.Config.PKIDir, filepath.Join(s.Config.PKIDir, "rsa")
	if s.rsa, err = pki.LoadRSA(dir, "master"); errors.Is(err, pki.ErrNoRSA) {
		s.rsa, err = pki.LoadRSA(beside, "master")
	}
	switch missing := errors.Is(err, pki.ErrNoRSA); {
	case missing && s.Config.PythonMinions:
		if _, err := os.Stat(filepath.Join(dir, "master.pem")); !errors.Is(err, fs.ErrNotExist) {
			dir = beside
		}
		s.rsa, err = pki.CreateRSA(dir, "master")
	case missing:
		return nil
	case err != nil && !s.Config.PythonMinions:
		s.log.Warn("passing over the master's RSA key", "error", err)
		return nil
	}
	return err
}
