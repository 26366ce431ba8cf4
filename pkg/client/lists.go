package client

import (
	"context"
	"iter"
	"time"
)

// followWait is how long Follow lets Sluice wait for a job to finish, and replyMargin how much longer it waits for the reply.
const (
	followWait  = 30 * time.Second
	replyMargin = 30 * time.Second
)

// Listing says which async jobs to list. The zero value is the first page of the user's.
type Listing struct {
	// AllUsers lists the jobs of all the key's users.
	AllUsers bool
	// After is the Next of an earlier page of the same list.
	After string
	// Limit of 0 leaves the page's size to Sluice.
	Limit int
}

func (l Listing) query() jobQuery {
	query := jobQuery{After: l.After, Limit: l.Limit}
	if l.AllUsers {
		query.Users = "all"
	}
	return query
}

// ListFinished returns a page of jobs in the order in which they finished.
// If there is none yet it waits for one, and after wait, which may be 0, the page is empty.
func (c *Client) ListFinished(ctx context.Context, listing Listing, wait time.Duration, options ...Option) (*Page, error) {
	query := listing.query()
	if wait > 0 {
		query.Wait = wait.String()
	}
	return requestJSON[Page](ctx, c, "jobs.list", query.encode(), options)
}

// ListQueued returns a page of the jobs that are queued or running, oldest first.
func (c *Client) ListQueued(ctx context.Context, listing Listing, options ...Option) (*Page, error) {
	query := listing.query()
	query.Status = "queued"
	return requestJSON[Page](ctx, c, "jobs.list", query.encode(), options)
}

// Follow yields pages of finished jobs as they finish, until ctx ends or there is an error, which it yields last.
// No page is empty. Save a page's Next once its jobs are handled: given as After, it goes on from there and misses none.
func (c *Client) Follow(ctx context.Context, listing Listing, options ...Option) iter.Seq2[*Page, error] {
	return func(yield func(*Page, error) bool) {
		for {
			// NATS does not say if the process that took the call has died.
			callCtx, cancel := context.WithTimeout(ctx, followWait+replyMargin)
			page, err := c.ListFinished(callCtx, listing, followWait, options...)
			unanswered := err != nil && callCtx.Err() != nil && ctx.Err() == nil
			cancel()
			switch {
			case unanswered:
			case err != nil:
				yield(nil, err)
				return
			case len(page.Jobs) > 0 && !yield(page, nil):
				return
			default:
				listing.After = page.Next
			}
		}
	}
}
