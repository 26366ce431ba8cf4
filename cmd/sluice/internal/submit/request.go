package submit

import (
	"crypto/sha256"
	"fmt"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/batchfile"
)

// A request is one line of the input.
type request struct {
	customID string // empty for a bare body
	endpoint api.Endpoint
	body     []byte
}

func requestOf(r batchfile.Request) request { return request{r.CustomID, r.Endpoint, r.Body} }

func (r request) path() string { return r.endpoint.Spec().Path }

// content is a part of the ids in output files, so what goes into it must not change.
func (r request) content() digest { return digestOf([]byte(r.customID), []byte(r.path()), r.body) }

// A digest identifies a request by what it asks, not by where it is in the file.
type digest [16]byte

func digestOf(parts ...[]byte) digest {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:", len(part))
		hash.Write(part)
	}
	return digest(hash.Sum(nil))
}
