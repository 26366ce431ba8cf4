package translate_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/translate"
)

func cleaned(body string, to translate.Target) string {
	return string(translate.Clean([]byte(body), to))
}

func TestCleanDropsForeignThinkingAndKeepsTheRestAsItIs(t *testing.T) {
	const genuine = `{ "type":"thinking", "thinking":"\u00e9", "signature":"c2ln" }`
	for _, foreign := range []string{
		`{"type":"thinking","thinking":"Hm.","signature":"sluice1:00000000:summary:"}`,
		`{"type":"thinking","thinking":"Hm.","signature":""}`,
		`{"type":"thinking","thinking":"Hm."}`,
	} {
		with := func(first ...string) string {
			return request(messages, thinks, user("Hi"), blocks("assistant", first...), user("More"), blocks("assistant", genuine, textBlock("B")), user("More"))
		}
		equal(t, "cleaned", cleaned(with(foreign, textBlock("A")), claude), with(textBlock("A")))

		retry := claude
		retry.NoReasoning = true
		has(t, cleaned(with(foreign, textBlock("A")), retry), `messages.#.content.#(type=="thinking")`, "[]")
	}
}

func TestCleanMendsIDsOnEveryRoute(t *testing.T) {
	id := "call_1__thought__" + strings.Repeat("c2ln+/", 40)
	inChat := []string{user("Hi"), chatCalls(chatCall(id, "read", "{}")), chatResult(id, "ok")}
	for to, conversation := range map[translate.Target][]string{
		gptChat: inChat,
		mistral: inChat,
		gpt:     {user("Hi"), functionCall(id, "read", "{}"), functionOutput(id, "ok")},
		claude:  {user("Hi"), blocks("assistant", toolUse(id, "read", "{}")), blocks("user", toolResult(id, "ok"))},
	} {
		sent := cleaned(request(to.API, `"model":`+quote(to.Model)+","+readTool[to.API], conversation...), to)
		vendorOf(to).call(t, sent)
		equal(t, "the signature is left", strings.Contains(sent, "c2ln"), false)
	}
}

func TestCleanReturnsASoundBodyItself(t *testing.T) {
	for to, conversation := range map[translate.Target][]string{
		gptChat:       {user("Hi"), chatCalls(chatCall("call_1", "read", "{}")), chatResult("call_1", "sluice1:")},
		generic(chat): {user("Hi"), chatCalls(chatCall("functions.read:0", "read", "{}")), chatResult("functions.read:0", "ok")},
		gpt:           {user("Hi"), `{"type":"reasoning","id":"rs_1","encrypted_content":"gAAA"}`, functionCall("call_1", "read", "{}"), functionOutput("call_1", "ok")},
		claude:        {user("Hi"), blocks("assistant", toolUse("toolu_1", "read", "{}")), blocks("user", toolResult("toolu_1", "ok"))},
	} {
		body := []byte(request(to.API, readTool[to.API], conversation...))
		equal(t, "the same bytes at "+to.Model, &translate.Clean(body, to)[0] == &body[0], true)
	}
}

func TestCleanAllocatesNothingForAFirstTurn(t *testing.T) {
	for _, v := range vendors {
		body := []byte(request(v.target.API, "", user("Hi")))
		equal(t, "allocations", testing.AllocsPerRun(10, func() { translate.Clean(body, v.target) }), 0)
	}
}

func TestCleanMendsIDsForAnthropicsChat(t *testing.T) {
	const id = "functions.read:0"
	body := request(chat, "", user("Hi"), chatCalls(chatCall(id, "read", "{}")), chatResult(id, "ok"))
	sent := cleaned(body, at(chat, "anthropic", "claude-sonnet-4-5"))
	equal(t, "the id is left", strings.Contains(sent, id), false)
	has(t, sent, "messages.2.tool_call_id", gjson.Get(sent, "messages.1.tool_calls.0.id").Raw)
}

func TestCleanLeavesReasoningOnlyWhereItIsKnown(t *testing.T) {
	body := request(chat, "", user("Hi"), `{"role":"assistant","content":"Yes?","reasoning":"Hm."}`, user("Well?"))
	has(t, cleaned(body, mistral), "messages.1", assistant("Yes?"))
	equal(t, "at Groq", cleaned(body, at(chat, "groq", "openai/gpt-oss-120b")), body)
}

func TestCleanDropsAMessageThatIsBlankWithoutItsThinking(t *testing.T) {
	_, reply := write(t, messages, smallest[messages], deepSeek)
	answer := whole(t, reply, chat, chatAnswer("length", `{"reasoning_content":"Hm.","content":"\n\n"}`))
	replayed := `{"role":"assistant","content":` + gjson.Get(answer, "content").Raw + `}`
	has(t, cleaned(request(messages, "", user("Hi"), replayed, user("Well?")), claude), "messages", list(user("Hi"), user("Well?")))
}
