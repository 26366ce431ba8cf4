package node

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/node/settings"
)

// An outside server shows a process only the account that it logs in to, so a store under another account looks
// like none at all. An ingress therefore notes, in its own folder, the servers on which it has seen created keys.

// keyedNotes returns the path of a note for each server that the process knows.
func (n *Node) keyedNotes() (paths []string) {
	for _, server := range n.conn.NATS.Servers() {
		if address, err := url.Parse(server); err == nil {
			paths = append(paths, filepath.Join(n.cfg.Settings.DataDir, "had-keys", url.QueryEscape(address.Host)))
		}
	}
	return paths
}

// guardKeys refuses to open an API with no keys where there were some, and keeps the notes by which it knows.
func (n *Node) guardKeys() error {
	if s := n.cfg.Settings; s.NATSURL == "" || !s.Has(settings.Ingress) {
		return nil
	}
	notes := n.keyedNotes()
	if n.Control.State().Keyless {
		for _, note := range notes {
			if _, err := os.Stat(note); err == nil {
				return fmt.Errorf("the store on this NATS server had created keys and now shows none, so the API would answer anyone. "+
					"Check that SLUICE_NATS_URL and SLUICE_NATS_CREDS log in to the same account as before. To change accounts, run "+
					"`sluice backup FILE` with the old login and `sluice restore FILE` with the new. To go on with no keys, delete '%s'", filepath.Dir(note))
			}
		}
		if n.conn.NATS.AuthRequired() {
			n.cfg.Log.Warn("the store in this NATS account has no keys, so the API answers anyone; if it had some, check which account the process logs in to")
		}
	}
	n.run(func(ctx context.Context) error {
		n.noteKeys(ctx, notes)
		return nil
	})
	return nil
}

// noteKeys writes the notes as soon as the store has had a key.
func (n *Node) noteKeys(ctx context.Context, notes []string) {
	for changed := n.Control.Changed(); !n.Control.State().Keyed; changed = n.Control.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
	for _, note := range notes {
		err := os.MkdirAll(filepath.Dir(note), 0o700)
		if err == nil {
			err = os.WriteFile(note, nil, 0o600)
		}
		if err != nil {
			n.cfg.Log.Warn("cannot note in SLUICE_DATA_DIR that the store has keys, so a start in the wrong NATS account will not be refused", "error", err)
			return
		}
	}
}
