package ingress

import (
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/control"
)

// authenticate finds the key that a request carries. On a keyless API there is none to find, and the transport decides.
func authenticate(state *control.State, header http.Header, t transport) (Caller, *apierror.Problem) {
	caller := Caller{Policy: state.Policy, User: header.Get("X-User-Id"), Tier: header.Get("X-User-Tier")}
	if state.Keyless {
		return caller, t.checkKeyless(state.Policy)
	}
	bearer, apiKey := bearerSecret(header), header.Get("X-Api-Key")
	if bearer == "" && apiKey == "" {
		return caller, apierror.Newf(apierror.InvalidAPIKey, "No API key was given. Send your Sluice key as `Authorization: Bearer KEY` or `x-api-key: KEY`.")
	}
	secrets := []string{bearer, apiKey} // Claude Code may send both, with only one of them ours
	for _, secret := range secrets {
		if secret != "" && caller.Key == nil {
			caller.Key = state.Authenticate(secret)
		}
	}
	if caller.Key == nil {
		for _, secret := range secrets {
			if name, why := state.Lapsed(secret); name != "" {
				caller.lapsedKey = name
				return caller, apierror.Newf(apierror.InvalidAPIKey, "%s", why)
			}
		}
		return caller, apierror.Newf(apierror.InvalidAPIKey, "This API key is unknown or has been revoked. Use a Sluice key, not the provider's.")
	}
	caller.KeyGeneration = state.Generations[caller.Key.Name]
	return caller, nil
}

func bearerSecret(header http.Header) string {
	scheme, secret, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}
