package policy

import (
	"encoding/base64"
	"errors"
	"strings"
)

const (
	webhookSecretPrefix = "whsec_"
	// minSigningKey is the least that Standard Webhooks allows, and that OpenAI's SDKs verify with.
	minSigningKey   = 24
	maxWebhookBytes = 2048 // of the address, and of the secret
)

// Webhook is where a key hears that its batches and async jobs have ended.
// A key of the policy file has empty fields here in a process that sends no events.
type Webhook struct {
	URL    string `json:"url"`
	Secret string `json:"secret,omitempty"`
}

// SigningKey returns the bytes that events are signed with: the base64 after whsec_, or else the secret's own.
// Its error completes a sentence that starts with "secret".
func (w Webhook) SigningKey() ([]byte, error) {
	const fix = `: make one with echo "whsec_$(openssl rand -base64 32)"`
	encoded, standard := strings.CutPrefix(w.Secret, webhookSecretPrefix)
	key, err := base64.StdEncoding.Strict().DecodeString(encoded)
	switch {
	case w.Secret == "":
		return nil, errors.New("is missing" + fix)
	case len(w.Secret) > maxWebhookBytes || !fitsHeader(w.Secret):
		return nil, errors.New("has a line break or an invisible character, or is over 2KB: copy it again")
	case !standard:
		return []byte(w.Secret), nil
	case err != nil || len(key) < minSigningKey:
		return nil, errors.New("must have the base64 of 24 bytes or more after whsec_" + fix)
	}
	return key, nil
}

// Redacted returns what may be shown of a webhook: no secret, and an address without its login or query. Nil stays nil.
func (w *Webhook) Redacted() *Webhook {
	if w == nil {
		return nil
	}
	address, err := parseURL(w.URL)
	if err != nil {
		return &Webhook{}
	}
	return &Webhook{URL: address.Scheme + "://" + address.Host + address.EscapedPath()}
}

// checkWebhookURL returns an address in its usual form.
func checkWebhookURL(text string) (string, error) {
	address, err := parseURL(text)
	switch {
	case err != nil:
		return "", err
	case len(text) > maxWebhookBytes:
		return "", errors.New("is over 2KB: shorten it")
	}
	return address.String(), nil
}

// checked returns a copy of a webhook from outside the file, or says what is wrong with it. Nil stays nil.
func (w *Webhook) checked() (_ *Webhook, err error) {
	if w == nil {
		return nil, nil //nolint:nilnil // no webhook is no mistake
	}
	checked := *w
	checked.URL, err = checkWebhookURL(w.URL)
	if err != nil {
		return nil, errors.New("the webhook's url " + err.Error())
	}
	if _, err := w.SigningKey(); err != nil {
		return nil, errors.New("the webhook's secret " + err.Error())
	}
	return &checked, nil
}

// readWebhook returns nil if the key has none.
func (r *reader) readWebhook(v value) *Webhook {
	if !v.given() {
		return nil
	}
	if v.node.kind != mapping {
		v.fail(`expected an address and a secret, as in {url: "https://example.com/done", secret: "${HOOK_SECRET}"}`)
		return nil
	}
	w, f := &Webhook{}, v.fields("url", "secret")
	f.require("url", "add the address that events are posted to")
	f.require("secret", "add the secret that events are signed with, as in secret: ${HOOK_SECRET}")
	if text, ok := f["url"].secret(r.Secrets.NoWebhook); ok {
		var err error
		w.URL, err = checkWebhookURL(text)
		if err != nil {
			f["url"].fail("%v", err)
		}
	}
	if text, ok := f["secret"].secret(r.Secrets.NoWebhook); ok {
		w.Secret = text
		if _, err := w.SigningKey(); err != nil {
			f["secret"].fail("%v", err)
		}
	}
	return w
}
