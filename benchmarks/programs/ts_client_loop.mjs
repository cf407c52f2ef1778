// ts_client_loop.mjs AT_ONCE SIZE (URL | COMMAND...): client_loop.py on the official TypeScript SDK.
import assert from "node:assert";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [atOnce, size, command, ...args] = process.argv.slice(2);
const all = Array.from({ length: size < 1000 ? 2000 : 20 }, (_, n) => `${n}:`.padEnd(size, "x"));
const client = new Client({ name: "bench", version: "1" }, { versionNegotiation: { mode: "auto" } });
await client.connect(
  command.startsWith("http:") ? new StreamableHTTPClientTransport(new URL(command)) : new StdioClientTransport({ command, args }),
);

async function pass() {
  const texts = all.values();
  const start = performance.now();
  const work = async () => {
    for (const text of texts) {
      const result = await client.callTool({ name: "echo", arguments: { text } });
      assert(result.content[0].text === text);
    }
  };
  await Promise.all(Array.from({ length: atOnce }, work));
  return (performance.now() - start) / 1000 / all.length;
}

await pass();
console.log(await pass());
await client.close();
