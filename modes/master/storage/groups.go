package storage

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
)

// Groups works on several records at once.
type Groups interface {
	// ScanPrefix is Scan for the keys that begin with prefix, which ends in a slash.
	ScanPrefix(ctx context.Context, table Table, prefix string, yield func(key string, data []byte)) error
	// PutAll is Put for each of records.
	PutAll(ctx context.Context, table Table, records map[string][]byte) error
}

// GroupsOf returns a store's own Groups, or else one that goes record by record.
func GroupsOf(records Records) Groups {
	if groups, ok := records.(Groups); ok {
		return groups
	}
	return oneByOne{records}
}

type oneByOne struct{ Records }

func (o oneByOne) ScanPrefix(ctx context.Context, table Table, prefix string, yield func(string, []byte)) error {
	return o.Scan(ctx, table, func(key string, data []byte) {
		if strings.HasPrefix(key, prefix) {
			yield(key, data)
		}
	})
}

func (o oneByOne) PutAll(ctx context.Context, table Table, records map[string][]byte) (err error) {
	for key, data := range records {
		err = errors.Join(err, o.Put(ctx, table, key, data))
	}
	return err
}

// ScanPrefix implements Groups.
func (e *Embedded) ScanPrefix(_ context.Context, table Table, prefix string, yield func(string, []byte)) error {
	return e.view(func(tx *bbolt.Tx) error {
		records := bucket(tx, table)
		if records == nil {
			return nil
		}
		cursor := records.Cursor()
		for key, data := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, data = cursor.Next() {
			yield(string(key), data)
		}
		return nil
	})
}

// PutAll implements Groups, in one commit. It spares the disk the records that have not changed.
func (e *Embedded) PutAll(ctx context.Context, table Table, records map[string][]byte) error {
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(records)), func(key string) bool {
		old, err := e.Get(ctx, table, key)
		return err == nil && bytes.Equal(old, records[key])
	})
	if len(changed) == 0 {
		return nil
	}
	return e.update(func(tx *bbolt.Tx) (err error) {
		for _, key := range changed {
			err = errors.Join(err, putRecord(tx, table, key, records[key]))
		}
		return err
	})
}
