// Package attempt makes one attempt at a provider.
package attempt

import (
	"context"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/pkg/policy"
)

type Client struct{}

func NewClient(slots int) *Client { return &Client{} }

type Request struct {
	Endpoint  wire.Endpoint
	Body      []byte
	Stream    bool
	Size      wire.Size
	Name      string
	Model     *policy.Model
	Header    http.Header
	Resume    *wire.Resume
	MayResume bool
}

type Result struct {
	Verdict     wire.Verdict
	Status      int
	ContentType string
	Body        []byte
	Usage       wire.Usage
	Spoke       bool
	FirstToken  time.Duration
	Failure     *wire.Failure
	Limit       *wire.Limit
	Resume      *wire.Resume
}

type Call struct{}

func (c *Client) Prepare(r Request) (*Call, error) { return &Call{}, nil }

func (c *Call) Do(ctx context.Context, emit func(events []byte) error) Result { return Result{} }

func (c *Client) Models(ctx context.Context, p *policy.Provider) ([]string, error) { return nil, nil }
