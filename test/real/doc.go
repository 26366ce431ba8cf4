// Package real checks Sluice against a provider that we did not write: make test-real.
//
// The provider is llama.cpp's llama-server, which must be on PATH. Its model is a few hundred
// kilobytes of random weights that the tests write, so nothing is downloaded.
package real
