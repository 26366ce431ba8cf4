package bus

import (
	"context"
	"fmt"

	"github.com/segmentio/encoding/json"
)

// A Question is a subject on which a Q is answered with an A.
type Question[Q, A any] string

// Ask returns the first answer.
func (q Question[Q, A]) Ask(ctx context.Context, b *Bus, question Q) (answer A, err error) {
	data, err := json.Marshal(question)
	if err != nil {
		return answer, fmt.Errorf("encode for %s: %w", q, err)
	}
	msg, err := b.nc.RequestWithContext(ctx, string(q), data)
	if err != nil {
		return answer, fmt.Errorf("ask %s: %w", q, err)
	}
	err = json.Unmarshal(msg.Data, &answer)
	return answer, err
}

// Serve answers questions one at a time. When handle returns false it stays silent, for another process to answer.
func (q Question[Q, A]) Serve(b *Bus, handle func(Q) (A, bool)) (Subscription, error) {
	return subscribe(b, string(q), func(question Q, answerTo string) {
		if answer, ok := handle(question); ok {
			_ = publish(b, answerTo, answer) // the asker times out
		}
	})
}
