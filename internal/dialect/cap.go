package dialect

import (
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
)

// CapOutput holds a request that passed Read to maxOutput tokens for each choice: it lowers
// a larger cap, and sets one where there is none. Zero is no cap. r.Body is not written to.
func CapOutput(e api.Endpoint, r Request, maxOutput int64) Request {
	sh := dialects[e].request
	caps := sh.caps
	if maxOutput <= 0 || len(caps) == 0 || (r.Size.Output > 0 && r.Size.Output <= maxOutput) {
		return r
	}
	body, found := changeCaps(r.Body, caps, func(asked int64) int64 {
		if asked == 0 {
			return maxOutput
		}
		return min(asked, maxOutput)
	})
	if !found {
		body = set(body, caps[0].name, maxOutput)
	}
	if sh.fitToCap != nil {
		body = sh.fitToCap(body, maxOutput)
	}
	r.Body, r.Size.Output = body, maxOutput
	return r
}

// changeCaps rewrites those of the caps that a body has.
func changeCaps(body []byte, caps []field, change func(int64) int64) (changed []byte, found bool) {
	for _, f := range caps {
		if asked := gjson.GetBytes(body, f.name); asked.Type == gjson.Number {
			body, found = set(body, f.name, change(tokenCount(asked))), true
		}
	}
	return body, found
}

// outputCap returns the largest cap given. A cap of 0 is none to some providers, and so is none here.
func (sh *requestShape) outputCap(o *outline) int64 {
	var largest int64
	for _, f := range sh.caps {
		if !o.has(f) {
			continue
		}
		asked := tokenCount(o.get(f))
		if asked == 0 {
			return 0
		}
		largest = max(largest, asked)
	}
	return largest
}
