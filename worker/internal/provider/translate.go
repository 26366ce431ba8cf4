package provider

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/providerkind"
	"github.com/sluice/sluice/internal/translate"
	"github.com/sluice/sluice/internal/work"
)

// smallCap is sent to a Messages target that has refused the cap that Sluice chose for it.
const smallCap = 4096

// UntranslatableError says that a call's target cannot carry its request.
type UntranslatableError struct{ attempt.Untranslatable }

func (e *UntranslatableError) Error() string { return e.Reason }

// Via returns the endpoint that is called at the provider.
func (c *Call) Via() api.Endpoint { return c.via }

// Translated reports whether the provider is called through another API than the caller's.
func (c *Call) Translated() bool { return c.via != c.spec.Endpoint }

// LeftOut names the hints and tools of the request that a translation did not carry.
func (c *Call) LeftOut() []string {
	if c.reply == nil {
		return nil
	}
	return c.reply.LeftOut()
}

// Size returns the size of the call as it is really made.
func (c *Call) Size() work.Size { return c.spec.Size }

func (c *Call) translationTarget(e api.Endpoint) translate.Target {
	t := c.spec.Target
	return translate.Target{
		API: e, Kind: providerkind.Named(t.Provider.Kind), Provider: t.Provider.Name,
		Model: cmp.Or(t.Upstream, c.spec.Name), NoReasoning: c.spec.NoReasoning,
	}
}

// ownBody returns the caller's request for a target that speaks its API, less what other providers have left in its history.
func (c *Call) ownBody() ([]byte, error) {
	body := c.spec.Body
	if spec := c.via.Spec(); api.Endpoint(spec.API).Translatable() && !spec.TakesID() {
		body = translate.Clean(body, c.translationTarget(api.Endpoint(spec.API)))
	}
	if c.spec.Resume != nil { // which adds to the prompt
		return c.fitBody(body)
	}
	return dialect.EditSettings(c.via, body, c.fitBody)
}

// translatedBody writes the caller's request in the first of the target's APIs that can carry it.
func (c *Call) translatedBody() ([]byte, error) {
	spec := &c.spec
	body, continuation, err := c.openContinuation(spec.Body)
	if err != nil {
		return nil, err
	}
	request := dialect.ReadNeutral(spec.Endpoint, body)
	route := work.Route{Endpoint: spec.Endpoint, Barred: request.Barred}
	via := route.Via(spec.Target.Provider)
	if via == "" {
		return nil, &UntranslatableError{attempt.Untranslatable{Barred: request.Barred, Reason: request.WhyBarred(c.via)}}
	}
	needsCap := via == api.Messages && spec.Size.Output == 0
	c.via, spec.Size = via, spec.Size.At(route, spec.Target)
	c.dialect, err = dialect.ForProvider(via)
	if err != nil {
		return nil, err
	}

	target := c.translationTarget(via)
	if needsCap {
		target.MaxOutput = c.chooseRequiredCap()
	}
	body, c.reply, err = request.Write(target)
	if err != nil {
		return nil, &UntranslatableError{attempt.Untranslatable{Barred: request.Barred, Reason: err.Error()}}
	}
	if spec.Resume != nil {
		body, err = c.fitBody(body)
	} else {
		body, err = dialect.EditSettings(via, body, c.fitBody)
	}
	if c.stream != nil {
		c.stream = &dialect.TranslatedStream{
			Stream: c.stream, Translator: c.reply.Stream(spec.Size.Input), Continuation: continuation,
			Usage: func(t dialect.Tally) work.Usage { return c.usage(t, true) },
		}
	}
	return body, err
}

// openContinuation readies a request, still in the caller's API, for a stream that continues another or may be continued.
func (c *Call) openContinuation(body []byte) ([]byte, dialect.Stream, error) {
	spec := &c.spec
	if !spec.MayResume && spec.Resume == nil || spec.Endpoint == api.Responses {
		return body, nil, nil
	}
	callers, err := dialect.ForProvider(spec.Endpoint)
	if err != nil {
		return nil, nil, err
	}
	return callers.(dialect.Streamer).Open(body, dialect.StreamOptions{Choices: spec.Size.Choices, KeepText: true, Resume: spec.Resume})
}

// chooseRequiredCap returns the cap for a request that has none, which Messages demands.
func (c *Call) chooseRequiredCap() int64 {
	spec := &c.spec
	chosen := spec.Size.RequiredCap(spec.Target)
	if spec.NoDefaultCap {
		return min(chosen, smallCap)
	}
	spec.DefaultCap = chosen
	return chosen
}

// translatableHeaders returns those of a caller's headers that mean something to the API that is called.
func translatableHeaders(callers http.Header, via api.Endpoint) http.Header {
	kept := http.Header{}
	for name, values := range callers {
		name = http.CanonicalHeaderKey(name)
		switch {
		case name == "Openai-Beta", name == "Anthropic-Version": // these describe the body that the caller wrote
		case strings.HasPrefix(name, "Anthropic-") && via != api.Messages:
		default:
			kept[name] = values
		}
	}
	return kept
}
