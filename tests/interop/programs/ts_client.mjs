// Calls the tools of examples/server.py from the official TypeScript SDK, and prints what it saw as JSON.
//
// node ts_client.mjs [--legacy] (URL | -- COMMAND...)
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const words = process.argv.slice(2);
const mode = words[0] === "--legacy" ? "legacy" : "auto";
const [target, command, ...args] = words.slice(mode === "legacy" ? 1 : 0);
const calls = { echo: { text: "thé\u2028🍵" }, brew: { tea: "assam" }, whistle: {}, greet: {} };
const seen = { questions: [], results: {} };

const client = new Client(
  { name: "guest", version: "1.0" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
);
client.setRequestHandler("elicitation/create", ({ params }) => {
  seen.questions.push(params.message);
  return { action: "accept", content: { name: "Zoë" } };
});
await client.connect(
  target === "--" ? new StdioClientTransport({ command, args }) : new StreamableHTTPClientTransport(new URL(target)),
);
seen.revision = client.getNegotiatedProtocolVersion();
seen.server = client.getServerVersion().name;
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
for (const [name, values] of Object.entries(calls)) {
  seen.results[name] = await client.callTool({ name, arguments: values });
}
await client.close();
console.log(JSON.stringify(seen));
