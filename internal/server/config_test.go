package server

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func TestSafeSettingsOverruleTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "nats.conf")
	if err := os.WriteFile(file, []byte(`jetstream {store_dir: elsewhere, sync_interval: "2m", max_file_store: 1MB}`), 0o600); err != nil {
		t.Fatal(err)
	}
	o, err := Config{Data: "data", File: file}.options()
	if err != nil || !o.SyncAlways || o.StoreDir != "data" || o.JetStreamMaxStore != unlimited || o.Host != "127.0.0.1" {
		t.Errorf("got %+v, %v", o, err)
	}
}

func TestANodeGoesByTheFullestDisk(t *testing.T) {
	g, roomy := &guard{instance: &instance{}, path: "here"}, disk{free: 90 << 30, total: 100 << 30}
	g.hear(&nats.Msg{Data: []byte(`{"Node":"n2","Free":5,"Total":1000}`)})
	g.hear(&nats.Msg{Data: []byte(`{"Node":"n3","Free":9,"Total":1000}`)})
	if d, place := g.fullest(roomy); d.free != 5 || place != "node n2" {
		t.Errorf("got %+v of %s", d, place)
	}
	g.peer.Load().until = time.Now()
	if d, _ := g.fullest(roomy); d != roomy {
		t.Errorf("an old report still holds: %+v", d)
	}
}
