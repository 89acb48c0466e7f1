//go:build !linux

package storage

import "go.etcd.io/bbolt"

func unmapPages(*bbolt.Tx) error { return nil }
