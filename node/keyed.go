package node

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/node/settings"
)

// A store that is damaged, replaced or under another account looks like one that never had keys.
// An ingress therefore notes, outside the store, the servers on which it has seen created keys.

// keyedNotes returns the path of a note for each server that the process knows.
func (n *Node) keyedNotes() (paths []string) {
	folder := filepath.Join(n.cfg.Settings.DataDir, "had-keys")
	if n.cfg.Settings.NATSURL == "" {
		return []string{filepath.Join(folder, "embedded")}
	}
	for _, server := range n.conn.NATS.Servers() {
		if address, err := url.Parse(server); err == nil {
			paths = append(paths, filepath.Join(folder, url.QueryEscape(address.Host)))
		}
	}
	return paths
}

// guardKeys never opens an API with no keys where there were some, and keeps the notes by which it knows.
func (n *Node) guardKeys() error {
	s, state := n.cfg.Settings, n.Control.State()
	if !s.Has(settings.Ingress) {
		return nil
	}
	notes := n.keyedNotes()
	gone := !state.Keyed && slices.ContainsFunc(notes, exists)
	// The embedded server's account has been checked, and a store that knows of its loss is the right one.
	mayBeAnotherAccount := s.NATSURL != "" && state.Keyless && !n.inventory.LostKeys()
	switch {
	case gone && mayBeAnotherAccount:
		return fmt.Errorf("the store on this NATS server had created keys and now shows none, so the API would answer anyone. "+
			"Check that SLUICE_NATS_URL and SLUICE_NATS_CREDS log in to the same account as before. To change accounts, run "+
			"`sluice backup FILE` with the old login and `sluice restore FILE` with the new. To go on with no keys, delete '%s'", filepath.Dir(notes[0]))
	case gone:
		n.Control.KeepClosed()
		n.cfg.Log.Error("the store had created keys and shows none, so their callers get 401; restore a backup or create the keys again, "+
			"or to go on with no keys, delete the note and restart", "note", filepath.Dir(notes[0]))
	case mayBeAnotherAccount && n.conn.NATS.AuthRequired():
		n.cfg.Log.Warn("the store in this NATS account has no keys, so the API answers anyone; if it had some, check which account the process logs in to")
	}
	n.run(func(ctx context.Context) error {
		n.noteKeys(ctx, notes)
		return nil
	})
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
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
			n.cfg.Log.Warn("cannot note in SLUICE_DATA_DIR that the store has keys, so losing them could open the API", "error", err)
			return
		}
	}
}
