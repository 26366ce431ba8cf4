// Package ingress is the role that callers talk to. It needs neither a dispatcher nor a worker to accept a job.
//
// A request that makes a job goes through these files:
//
//	http_*.go, nats_*.go   the two transports, which differ only in how bytes come and go
//	routes.go              which operation serves a path or a subject
//	exchange.go            what every request has in common: authentication first, errors last
//	submit.go, headers.go  read the body, and turn the headers into a [Request]
//	admit.go               [Ingress.Admit]: checks, queue capacity, admission tokens, store
//	relay.go, answer.go    pass the worker's reply to the waiting caller
//
// OpenAI's Files and Batch API is in upload.go, files.go and batches.go. Package batchrun runs a batch, through batchqueue.go.
//
// A route that makes a job is a row in package api's table. Any other is a row in routes.go.
package ingress
