// Package clients runs real coding agents and the Node SDK through the gateway: make test-clients.
//
// It installs them from npm into the user's cache folder, over 1 GB, and needs
// Linux with Node, unshare and ip. So its tests are behind the build tag "clients".
package clients
