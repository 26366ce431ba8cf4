package work

// A StateRef names something that one provider's account holds, or that only that account can read.
type StateRef struct {
	Kind StateKind
	ID   string // for encrypted content, the content itself
}

// StateKind says what a StateRef names. It is part of what is stored, so its values never change.
type StateKind string

// The kinds.
const (
	ResponseState     StateKind = "response"
	ItemState         StateKind = "item"
	ConversationState StateKind = "conversation"
	ThreadState       StateKind = "thread"
	ContainerState    StateKind = "container"
	EncryptedState    StateKind = "encrypted"
)
