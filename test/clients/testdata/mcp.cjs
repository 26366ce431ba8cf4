// An MCP server on standard input and output, with one tool.
const results = {
  initialize: (params) => ({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "weather", version: "1" } }),
  "tools/list": () => ({
    tools: [{
      name: "current_conditions_at_the_national_meteorological_office", // with its prefix, too long for OpenAI
      description: "Tells the weather in a city.",
      inputSchema: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
      annotations: { readOnlyHint: true },
    }],
  }),
  "tools/call": (params) => ({ content: [{ type: "text", text: `sleet in ${params.arguments.city}` }] }),
};

require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) {
    console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method]?.(params) ?? {} }));
  }
});
