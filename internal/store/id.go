package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/work"
)

const (
	idPrefix   = "job_"
	idLength   = 26
	idAlphabet = "abcdefghijklmnopqrstuvwxyz234567"
)

var idEncoding = base32.NewEncoding(idAlphabet).WithPadding(base32.NoPadding)

// NewID returns a job id that nobody can guess.
func NewID() string { return idPrefix + strings.ToLower(rand.Text()[:idLength]) }

// IdempotentID returns the id that every repeat of a caller's idempotency key leads to.
func IdempotentID(owner work.Owner, key string) string {
	return idPrefix + SubjectHash(owner.Key, owner.User, key)
}

// ValidID reports whether id could be a job's, and so is safe in a subject.
func ValidID(id string) bool {
	rest, ok := strings.CutPrefix(id, idPrefix)
	return ok && len(rest) == idLength && strings.Trim(rest, idAlphabet) == ""
}

// SubjectHash hashes texts into 26 letters and digits, which are safe in a subject whatever a user wrote.
// Each text is preceded by its length, so that ("a", "bc") and ("ab", "c") differ.
func SubjectHash(texts ...string) string {
	joined := make([]byte, 0, 128)
	for _, text := range texts {
		joined = fmt.Appendf(joined, "%d:%s", len(text), text)
	}
	sum := sha256.Sum256(joined)
	return idEncoding.EncodeToString(sum[:16])
}

// maxUserBytes is how much of a user id is kept. A longer one ends in a hash of the whole.
const maxUserBytes = 200

// UserID makes any bytes a short valid text, keeping different ids different.
func UserID(id string) string {
	if len(id) <= maxUserBytes && utf8.ValidString(id) {
		return strings.Clone(id) // or it could keep a large body in memory
	}
	return strings.ToValidUTF8(id[:min(len(id), maxUserBytes/2)], "?") + "~" + SubjectHash(id)
}
