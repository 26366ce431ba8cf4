package simulator

import (
	"fmt"
	"slices"
	"strings"
)

const (
	defaultModerator = "omni-moderation-latest"
	notFlagged       = `{"flagged":false,"categories":{"harassment":false,"violence":false},"category_scores":{"harassment":0,"violence":0}}`
)

// moderations is OpenAI's /v1/moderations, which needs no model and reports no usage. It flags nothing.
type moderations struct{ openAIErrors }

func (moderations) check(req *request) *problem { return checkInputs(req) }

func (moderations) whole(a *answer) []byte {
	count := 1 // a list of parts, such as a text and an image, is one input
	if !a.prompt.Get("0").IsObject() {
		count = len(a.inputs())
	}
	results := strings.Join(slices.Repeat([]string{notFlagged}, count), ",")
	return fmt.Appendf(nil, `{"id":"modr-%s","model":%s,"results":[%s]}`, a.id, quote(a.model), results)
}
