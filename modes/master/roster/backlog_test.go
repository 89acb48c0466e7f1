package roster

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"salt/modes/master/storage"
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

type failing struct {
	storage.Store
	err error
}

func (f *failing) Put(ctx context.Context, table storage.Table, key string, data []byte) error {
	if f.err != nil {
		return f.err
	}
	return f.Store.Put(ctx, table, key, data)
}

func TestCatchingUpStoresWhatFailedAndDeletesNothing(t *testing.T) {
	embedded, err := storage.OpenEmbedded(t.TempDir(), t.TempDir(), slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	defer embedded.Close()
	ctx, store := t.Context(), &failing{embedded, errors.New("away")}
	r := &Roster{Store: store}
	if r.Forget(ctx, "web1") == nil || r.PutPillar(ctx, "web1", value.NewDict("role", "db"), &secret.Masker{}) == nil {
		t.Fatal("the store did not fail")
	}
	store.err = nil
	if err := store.Put(ctx, storage.Mine, "web1", []byte("newer")); err != nil {
		t.Fatal(err)
	}
	r.CatchUp(ctx, func(wire.MinionID) bool { return true })
	pillar, _ := r.Data(ctx, storage.Pillar, "web1")
	if mine, _ := store.Get(ctx, storage.Mine, "web1"); pillar.Text("role") != "db" || string(mine) != "newer" {
		t.Fatalf("the pillar is %s, and the mine %q", value.Repr(pillar), mine)
	}
}
