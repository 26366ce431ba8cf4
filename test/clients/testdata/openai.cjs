// Calls each API with the Node SDK's strictest helpers, and prints the answer if all agree on it.
const assert = require("node:assert");
const OpenAI = require("openai");

const client = new OpenAI();
const model = "gpt-4.1";
const messages = [{ role: "user", content: "say hi" }];

Promise.all([
  client.chat.completions.create({ model, messages }).then((answer) => answer.choices[0].message.content),
  client.chat.completions.stream({ model, messages }).finalContent(),
  client.responses.create({ model, input: "say hi" }).then((answer) => answer.output_text),
  client.responses.stream({ model, input: "say hi" }).finalResponse().then((answer) => answer.output[0].content[0].text),
]).then(async (texts) => {
  assert.equal(new Set(texts).size, 1);
  assert.equal((await client.embeddings.create({ model, input: "hi" })).data[0].embedding.length, 8);
  assert.equal((await client.models.list()).data[0].id, model);
  console.log(texts[0]);
});
