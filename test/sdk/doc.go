// Package sdk tests the gateway with the official Go SDKs of OpenAI and Anthropic,
// given nothing but its address and a key. They are slow to compile, so one package has them all.
package sdk
