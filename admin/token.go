package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/internal/secretfile"
)

const tokenPollEvery = 200 * time.Millisecond

func firstToken(cfg Config) (string, error) {
	if cfg.TokenFile != "" {
		token, err := secretfile.Read(cfg.TokenFile)
		if err != nil {
			return "", fmt.Errorf("SLUICE_ADMIN_TOKEN_FILE: %w", err)
		}
		return token, nil
	}
	token := strings.TrimSpace(cfg.Token)
	if strings.ContainsAny(token, "\r\n") {
		return "", errors.New("SLUICE_ADMIN_TOKEN has a line break in it, which no HTTP header can carry: use one line")
	}
	return token, nil
}

// watchToken follows the token's file until ctx ends. A change counts once two polls in a row agree,
// so that half a token is never in force.
func (s *Server) watchToken(ctx context.Context) {
	type reading struct{ token, problem string }
	handled := reading{token: *s.token.Load()}
	for last := handled; broker.Sleep(ctx, tokenPollEvery); {
		token, err := secretfile.Read(s.cfg.TokenFile)
		current := reading{token: token}
		if err != nil {
			current.problem = err.Error()
		}
		if current == last && current != handled {
			handled = current
			if err != nil {
				s.cfg.Log.Error("SLUICE_ADMIN_TOKEN_FILE is refused; the old token stays in force", "error", err)
			} else {
				s.token.Store(&token)
				s.cfg.Log.Info("admin token reloaded")
			}
		}
		last = current
	}
}
