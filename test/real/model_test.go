//go:build real

package real

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	width       = 64
	hiddenWidth = 128
	heads       = 2
	layers      = 2
	contextSize = 4096
)

// chatTemplate insists that turns alternate, as Gemma's and Mistral's do.
const chatTemplate = `{% if tools %}<turn>tools: {{ tools | tojson }}</s>{% endif %}` +
	`{% for message in messages %}` +
	`{% if message.role == 'user' and not loop.first and messages[loop.index0 - 1].role == 'user' %}` +
	`{{ raise_exception('Turns must alternate between user and assistant.') }}{% endif %}` +
	`<turn>{{ message.role }}: {{ message.content }}` +
	`{% for call in message.tool_calls or [] %}<call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</call>{% endfor %}` +
	`</s>{% endfor %}` +
	`{% if add_generation_prompt %}<turn>assistant: {% endif %}`

// tinyModel returns a model of the llama architecture with random weights, the same each time.
// At temperature 0 it writes letters and spaces, one for each token, until it reaches its cap.
func tinyModel() []byte {
	g := new(gguf)
	set(g, "general.architecture", "llama")
	set(g, "llama.attention.layer_norm_rms_epsilon", float32(1e-6))
	set(g, "llama.context_length", uint32(contextSize))
	set(g, "llama.block_count", uint32(layers))
	set(g, "llama.embedding_length", uint32(width))
	set(g, "llama.feed_forward_length", uint32(hiddenWidth))
	set(g, "llama.attention.head_count", uint32(heads))
	addWeights(g, addTokenizer(g))
	return g.bytes()
}

// spaceToken is how SentencePiece spells a space.
const spaceToken = "▁"

// addTokenizer adds a vocabulary with no token longer than a character, so that
// the model reads a half-written answer as the very tokens that it wrote.
func addTokenizer(g *gguf) (tokens []string) {
	const normal, unknown, control, userDefined, rawByte = 1, 2, 3, 4, 6
	var types []int32
	add := func(tokenType int32, text string) uint32 {
		tokens, types = append(tokens, text), append(types, tokenType)
		return uint32(len(tokens) - 1)
	}
	set(g, "tokenizer.ggml.unknown_token_id", add(unknown, "<unk>"))
	set(g, "tokenizer.ggml.bos_token_id", add(control, "<s>"))
	set(g, "tokenizer.ggml.eos_token_id", add(control, "</s>"))
	add(control, "<turn>")
	add(userDefined, "<call>")
	for b := range 256 {
		add(rawByte, fmt.Sprintf("<0x%02X>", b))
	}
	for _, letter := range alphabet {
		add(normal, string(letter))
	}
	set(g, "tokenizer.ggml.model", "llama")
	set(g, "tokenizer.ggml.add_space_prefix", false)
	set(g, "tokenizer.chat_template", chatTemplate)
	// A model with no ranking head is scored by its first token, so that has to be the document's.
	set(g, "tokenizer.chat_template.rerank", "{document} {query}")
	setList(g, "tokenizer.ggml.tokens", tokens)
	setList(g, "tokenizer.ggml.token_type", types)
	return tokens
}

// alphabet is all that the model writes, and the end of its vocabulary. Its length is even.
var alphabet = []rune("abcdefghijklmnopqrstuvwxyzé" + spaceToken)

func addWeights(g *gguf, tokens []string) {
	random := rand.New(rand.NewPCG(1, 1))
	noise := func(rows, columns int, gain float64) [][]float32 {
		matrix := make([][]float32, rows)
		for i := range matrix {
			for range columns {
				matrix[i] = append(matrix[i], float32(random.NormFloat64()*gain/math.Sqrt(float64(columns))))
			}
		}
		return matrix
	}
	ones := [][]float32{slices.Repeat([]float32{1}, width)}

	g.addTensor("token_embd.weight", noise(len(tokens), width, 4))
	for layer := range layers {
		add := func(name string, rows [][]float32) { g.addTensor(fmt.Sprintf("blk.%d.%s.weight", layer, name), rows) }
		add("attn_norm", ones)
		// Sharp attention makes each token depend on the text before it, so that answers do not loop.
		add("attn_q", noise(width, width, 2.5))
		add("attn_k", noise(width, width, 2.5))
		add("attn_v", noise(width, width, 1))
		add("attn_output", noise(width, width, 1))
		add("ffn_norm", ones)
		add("ffn_gate", noise(hiddenWidth, width, 1))
		add("ffn_up", noise(hiddenWidth, width, 1))
		add("ffn_down", noise(width, hiddenWidth, 1))
	}
	g.addTensor("output_norm.weight", ones)

	// Letters score in opposite pairs, so one of them always beats the other tokens, which score 0.
	output := noise(len(tokens)-len(alphabet), width, 0)
	for _, row := range noise(len(alphabet)/2, width, 1) {
		opposite := make([]float32, width)
		for i, weight := range row {
			opposite[i] = -weight
		}
		output = append(output, row, opposite)
	}
	g.addTensor("output.weight", output)
}
