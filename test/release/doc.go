// Package release checks Sluice's two promises against its latest release: make test-release.
//
//  1. A program written against the release keeps working.
//  2. What the release stored opens whole.
//
// The tests build the release from the git history, and learn what was promised by running it.
// Most of them gather facts from both versions, such as "GET /v1/quota: field tier is a string",
// and fail if a fact of the release is not a fact of this version. So anything may be added, and nothing taken away.
package release

// Commit is the latest release. Set it to each new one.
const Commit = "a616ba8"
