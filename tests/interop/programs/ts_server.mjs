// The tools of examples/server.py, on the official TypeScript SDK.
//
// node ts_server.mjs [PORT]
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import * as mcp from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const schema = (properties) => mcp.fromJsonSchema(object(properties));
const say = (text) => ({ content: [{ type: "text", text }] });
const string = { type: "string" };

function kettle() {
  const server = new mcp.McpServer({ name: "kettle", version: "1.0" });
  server.registerTool("echo", { inputSchema: schema({ text: string }) }, ({ text }) => say(text));
  server.registerTool(
    "brew",
    { inputSchema: schema({ tea: string }), outputSchema: schema({ tea: string, litres: { type: "number" } }) },
    ({ tea }) => ({ ...say(JSON.stringify({ tea, litres: 1.5 })), structuredContent: { tea, litres: 1.5 } }),
  );
  server.registerTool("whistle", {}, () => ({
    content: [
      { type: "audio", data: "UklGRg==", mimeType: "audio/wav" },
      { type: "resource_link", uri: "kettle://level", name: "level" },
    ],
  }));
  server.registerTool("greet", {}, (context) => {
    const answer = mcp.acceptedContent(context.mcpReq.inputResponses, "who");
    if (answer) return say(`Hello, ${answer.name}.`);
    const who = mcp.inputRequired.elicit({ message: "Your name?", requestedSchema: object({ name: string }) });
    return mcp.inputRequired({ inputRequests: { who } });
  });
  return server;
}

// A client of the handshake era needs a session to be asked anything.
const sessions = new Map();
const stateless = mcp.createMcpHandler(kettle);

async function fetch(request) {
  if (!(await mcp.isLegacyRequest(request))) return stateless.fetch(request);
  let transport = sessions.get(request.headers.get("mcp-session-id"));
  if (!transport) {
    transport = new mcp.WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await kettle().connect(transport);
  }
  return transport.handleRequest(request);
}

const [port] = process.argv.slice(2);
if (port) createServer(toNodeHandler({ fetch })).listen(Number(port), "127.0.0.1");
else serveStdio(kettle, { legacy: process.env.LEGACY });
