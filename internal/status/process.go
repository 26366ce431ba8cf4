package status

import (
	"time"
)

// Process is what every process says of itself, twice a second. It is also its sign of life.
type Process struct {
	ID          string        `json:"id"`
	Host        string        `json:"host"`
	PID         int           `json:"pid"`
	Version     string        `json:"version"`
	Roles       []string      `json:"roles"`
	Uptime      time.Duration `json:"uptime"`
	Policy      string        `json:"policy"`                 // its digest
	PolicyError string        `json:"policy_error,omitempty"` // why the file on disk is not in force
	// NewPolicy is set in the first report after its policy changed, even if only in a secret, which the digest leaves out.
	NewPolicy bool    `json:"new_policy,omitempty"`
	Draining  bool    `json:"draining,omitempty"`
	Gone      bool    `json:"gone,omitempty"` // set on its last report, as it exits
	Traffic   Traffic `json:"traffic,omitzero"`
}

// Traffic is what an ingress saw since its process last reported.
type Traffic struct {
	Offered int `json:"offered"` // requests, admitted or not
	Refused int `json:"refused"`
	// Excused is the refusals that are no sign of a flood: for a block, for want of room, or of background work or a batch.
	Excused    int `json:"excused,omitempty"`
	QueueFull  int `json:"queue_full,omitempty"` // the refusals of other work for want of room
	Background int `json:"background,omitempty"` // the part of Offered that is background work or of a batch
	// Busiest lists the users who sent most requests, admitted or not: at most 20. Keys lists every key, with no user.
	Busiest []OwnerCount `json:"busiest,omitempty"`
	Keys    []OwnerCount `json:"keys,omitempty"`
	// Excess has, for those users and keys, the refusals that are not excused.
	Excess []OwnerCount `json:"excess,omitempty"`
}
