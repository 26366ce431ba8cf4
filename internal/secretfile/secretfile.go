// Package secretfile reads a file that holds one secret, as Docker and Kubernetes mount them and as people save them.
package secretfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSize = 8 << 10

// Read returns the secret without a byte order mark or the space around it.
// Its errors show neither the content nor the path, which may be a secret that was pasted in the wrong place.
func Read(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", unreadable(err)
	case !info.Mode().IsRegular():
		return "", errors.New("this is a folder or a pipe: give the path of the file that holds the secret")
	case info.Size() > maxSize:
		return "", errors.New("the file is over 8KB: it must hold the secret alone")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", unreadable(err)
	}
	data, _, _ = transform.Bytes(utf.BOMOverride(utf.UTF8.NewDecoder()), data) // it replaces what it cannot read
	secret := strings.TrimSpace(string(data))
	switch {
	case secret == "":
		return "", errors.New("the file is empty: put the secret in it")
	case strings.ContainsAny(secret, "\x00\ufffd"):
		return "", errors.New("the file is not UTF-8 text: save it as UTF-8")
	case strings.ContainsFunc(secret, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "", errors.New("the file has several lines or an invisible character: it must hold the secret alone")
	}
	return secret, nil
}

func unreadable(err error) error {
	return fmt.Errorf("the file cannot be read: %w", cmp.Or(errors.Unwrap(err), err))
}
