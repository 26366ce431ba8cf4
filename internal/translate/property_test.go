package translate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/translate"
)

// dice makes up conversations and answers from a seed.
type dice struct{ *rand.Rand }

func eachSeed(t *testing.T, seeds uint64, test func(*testing.T, dice)) {
	t.Parallel()
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, dice{rand.New(rand.NewPCG(seed, 0))}) })
	}
}

// words returns text that is not blank, and is full of what JSON and events have to escape.
func (d dice) words() string {
	pieces := []string{"word", " ", "\n", "\n\n", "\t", `"`, `\`, `\n`, "}", "{", "é", "😀", "\u2028", "\x01", "data: ", "<"}
	said := []string{"x"}
	for range d.IntN(8) {
		said = slices.Insert(said, d.IntN(len(said)+1), pieces[d.IntN(len(pieces))])
	}
	return strings.Join(said, "")
}

// cut returns a text in pieces, some of them empty.
func (d dice) cut(whole string) (pieces []string) {
	for rest := []rune(whole); len(rest) > 0; {
		n := min(len(rest), d.IntN(7))
		pieces, rest = append(pieces, string(rest[:n])), rest[n:]
	}
	return pieces
}

// A turn is what the assistant says, with the results of its calls and what the user says next.
type turn struct {
	reasoning, text string
	calls           []heardCall
	results         []string
	next            string
}

func (d dice) turn() (made turn) {
	for range d.IntN(4) {
		arguments := canonical(`{"a":` + quote(d.words()) + `,"b":{"c":[1,{}]}}`)
		made.calls, made.results = append(made.calls, heardCall{fmt.Sprint("id_", d.Uint32()), "read", arguments}), append(made.results, d.words())
	}
	if made.calls == nil || d.IntN(2) == 0 {
		made.text = d.words()
	}
	if made.calls == nil || d.IntN(4) == 0 {
		made.next = d.words()
	}
	return made
}

func (d dice) turns() (turns []turn) {
	for range 1 + d.IntN(4) {
		turns = append(turns, d.turn())
	}
	return turns
}

// written returns turns as the messages of an API.
func written(e api.Endpoint, turns []turn) (list []string) {
	for _, t := range turns {
		var calls, results []string
		for i, c := range t.calls {
			call := map[api.Endpoint]func(id, name, arguments string) string{chat: chatCall, responses: functionCall, messages: toolUse}[e]
			result := map[api.Endpoint]func(id, words string) string{chat: chatResult, responses: functionOutput, messages: toolResult}[e]
			calls, results = append(calls, call(c.ID, c.Name, c.Arguments)), append(results, result(c.ID, t.results[i]))
		}
		if t.text != "" {
			list = append(list, assistant(t.text))
		}
		switch {
		case calls == nil:
		case e == chat:
			list = append(append(list, chatCalls(calls...)), results...)
		case e == responses:
			list = slices.Concat(list, calls, results)
		default:
			list = append(list, blocks("assistant", calls...), blocks("user", results...))
		}
		if t.next != "" {
			list = append(list, user(t.next))
		}
	}
	return list
}

// said lists the strings of a conversation that are not names of its API's own, in their order.
func said(conversation gjson.Result) (found []string) {
	conversation.ForEach(func(key, v gjson.Result) bool {
		switch {
		case key.Str == "input" || key.Str == "arguments":
			found = append(found, canonical(v.String()))
		case v.IsObject() || v.IsArray():
			found = append(found, said(v)...)
		case v.Str != "" && key.Str != "type" && key.Str != "role":
			found = append(found, v.Str)
		}
		return true
	})
	return found
}

func TestAConversationSurvivesARoundTrip(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, d dice) {
		for from, to := range directions {
			opening, turns := user(d.words()), d.turns()
			body := request(from, readTool[from], append([]string{opening}, written(from, turns)...)...)
			there, _ := write(t, from, body, generic(to))
			back, _ := write(t, to, there, generic(from))
			want := said(gjson.Get(body, conversationIn[from]))
			equal(t, "there", said(gjson.Get(there, conversationIn[to])), want)
			equal(t, "and back", said(gjson.Get(back, conversationIn[from])), want)
			again, _ := write(t, from, back, generic(to))
			has(t, again, conversationIn[to], gjson.Get(there, conversationIn[to]).Raw)
		}
	})
}

func TestALongerConversationStartsWithTheSameBytes(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, d dice) {
		opening, turns := []string{`{"role":"system","content":"Be brief."}`, user(d.words())}, d.turns()
		for i := range turns {
			for j := range turns[i].calls {
				turns[i].calls[j].ID = fmt.Sprint("functions.read:", j) // which must be rewritten, and comes again
			}
		}
		for _, from := range apis {
			for _, to := range []translate.Target{claude, gpt, gptChat, gemini, deepSeek, mistral} {
				var before string
				for n := 0; n <= len(turns) && from != to.API; n++ {
					sent := accepted(t, from, request(from, readTool[from], slices.Concat(opening, written(from, turns[:n]))...), to)
					if !strings.HasPrefix(sent, before) {
						t.Fatalf("%s\ndoes not start with\n%s", sent, before)
					}
					before = strings.TrimSuffix(sent, "]}")
				}
			}
		}
	})
}

func TestAStreamEqualsTheWholeAnswerHoweverItIsCut(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, d dice) {
		made := d.turn()
		if d.IntN(2) == 0 {
			made.reasoning = d.words()
		}
		want := heard{Text: made.text, Reasoning: made.reasoning, Calls: made.calls, Stop: "stop", Input: 100, Cached: 60, Output: 9}
		if made.calls != nil {
			want.Stop = "tool_calls"
		}
		for caller, provider := range directions {
			answer, events := d.answer(provider, made)
			_, reply := write(t, caller, smallest[caller], generic(provider))
			equal(t, "whole", hear(t, caller, whole(t, reply, provider, answer)), want)
			equal(t, "streamed", hearStream(t, caller, streamed(t, reply, provider, events...)), want)
		}
	})
}

// answer returns a turn as a provider gives it: whole, and as events.
func (d dice) answer(provider api.Endpoint, made turn) (whole string, events []string) {
	switch provider {
	case chat:
		return d.chatAnswer(made)
	case responses:
		return d.responsesAnswer(made)
	default:
		return d.messagesAnswer(made)
	}
}

// deltas cuts a text, and puts each piece in a format.
func (d dice) deltas(format, whole string) (events []string) {
	for _, piece := range d.cut(whole) {
		events = append(events, strings.Replace(format, "PIECE", quote(piece), 1))
	}
	return events
}

// chatAnswer mixes the pieces of the calls.
func (d dice) chatAnswer(made turn) (string, []string) {
	events := append(d.deltas(chunk(`{"reasoning_content":PIECE}`), made.reasoning), d.deltas(chunk(`{"content":PIECE}`), made.text)...)
	var calls []string
	var pending [][]string
	for i, c := range made.calls {
		calls, events = append(calls, chatCall(c.ID, c.Name, c.Arguments)), append(events, callStart(i, c.ID, c.Name))
		pending = append(pending, d.deltas(callChunk(fmt.Sprintf(`{"index":%d,"function":{"arguments":PIECE}}`, i)), c.Arguments))
		for len(pending) > 0 && (i == len(made.calls)-1 || d.IntN(20) > 0) {
			next := d.IntN(len(pending))
			events, pending[next] = append(events, pending[next][0]), pending[next][1:]
			pending = slices.DeleteFunc(pending, func(left []string) bool { return len(left) == 0 })
		}
	}
	message := fmt.Sprintf(`{"reasoning_content":%s,"content":%s,"tool_calls":%s}`, quote(made.reasoning), quote(made.text), list(calls...))
	return chatAnswer("stop", message), chatStream("stop", events...)
}

func (d dice) messagesAnswer(made turn) (string, []string) {
	var content []string
	var events [][]string
	add := func(whole, start string, deltas []string) {
		content, events = append(content, whole), append(events, blockEvents(len(content), start, deltas...))
	}
	if made.reasoning != "" {
		add(`{"type":"thinking","signature":"c2ln","thinking":`+quote(made.reasoning)+`}`, `{"type":"thinking","thinking":""}`,
			append(d.deltas(`{"type":"thinking_delta","thinking":PIECE}`, made.reasoning), `{"type":"signature_delta","signature":"c2ln"}`))
	}
	add(textBlock(made.text), textBlock(""), d.deltas(`{"type":"text_delta","text":PIECE}`, made.text))
	for _, c := range made.calls {
		add(toolUse(c.ID, c.Name, c.Arguments), toolUse(c.ID, c.Name, "{}"), d.deltas(`{"type":"input_json_delta","partial_json":PIECE}`, c.Arguments))
	}
	return messagesAnswer("end_turn", content...), messagesStream("end_turn", events...)
}

func (d dice) responsesAnswer(made turn) (string, []string) {
	var items []string
	events := []string{responseCreated}
	add := func(whole, start, delta, content string) {
		index := fmt.Sprintf(`"output_index":%d`, len(items))
		items, events = append(items, whole), append(events, `{"type":"response.output_item.added",`+index+`,"item":`+start+`}`)
		events = append(events, d.deltas(`{"type":"response.`+delta+`.delta",`+index+`,"delta":PIECE}`, content)...)
		events = append(events, `{"type":"response.output_item.done",`+index+`,"item":`+whole+`}`)
	}
	add(`{"type":"reasoning","encrypted_content":"gAAA","summary":[{"type":"summary_text","text":`+quote(made.reasoning)+`}]}`, `{"type":"reasoning"}`, "reasoning_summary_text", made.reasoning)
	add(`{"type":"message","content":[{"type":"output_text","text":`+quote(made.text)+`}]}`, `{"type":"message"}`, "output_text", made.text)
	for _, c := range made.calls {
		add(functionCall(c.ID, c.Name, c.Arguments), functionCall(c.ID, c.Name, ""), "function_call_arguments", c.Arguments)
	}
	return responsesAnswer(items...), append(events, responseCompleted(items...))
}
