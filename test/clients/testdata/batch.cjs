// Runs a batch by OpenAI's usual steps, and prints the answer if every line has the same.
const assert = require("node:assert");
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const OpenAI = require("openai");

const client = new OpenAI();
const endpoint = "/v1/chat/completions";
const ids = ["request-1", "request-2", "request-3"];
const body = { model: "gpt-4.1", messages: [{ role: "user", content: "say hi" }] };

async function main() {
  fs.writeFileSync("requests.jsonl", ids.map((id) => JSON.stringify({ custom_id: id, method: "POST", url: endpoint, body })).join("\n"));
  const file = await client.files.create({
    file: fs.createReadStream("requests.jsonl"), purpose: "batch", expires_after: { anchor: "created_at", seconds: 3600 },
  });
  assert.equal((await client.files.waitForProcessing(file.id)).expires_at, file.created_at + 3600);

  const create = () => client.batches.create({ input_file_id: file.id, endpoint, completion_window: "24h", metadata: { job: "nightly" } });
  let batch = await create();
  while (["validating", "in_progress", "finalizing"].includes(batch.status)) {
    await sleep(100);
    batch = await client.batches.retrieve(batch.id);
  }
  assert.deepEqual([batch.status, batch.request_counts], ["completed", { total: 3, completed: 3, failed: 0 }]);
  const lines = (await (await client.files.content(batch.output_file_id)).text()).trim().split("\n").map((line) => JSON.parse(line));
  assert.deepEqual(lines.map((line) => line.custom_id).sort(), ids);
  await assert.rejects(client.batches.cancel(batch.id), OpenAI.BadRequestError);

  const later = await create();
  const listed = [];
  for await (const each of client.batches.list({ limit: 1 })) listed.push(each.id);
  assert.deepEqual(listed, [later.id, batch.id]);
  assert.ok((await client.files.delete(file.id)).deleted);
  await assert.rejects(client.files.retrieve(file.id), OpenAI.NotFoundError);

  const answers = new Set(lines.map((line) => line.response.body.choices[0].message.content));
  assert.equal(answers.size, 1);
  console.log(...answers);
}

main();
