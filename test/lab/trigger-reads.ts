// Reading one trigger without the host.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { openTrigger } from "../../scalers/contract/harness.js";

/** Closed when the test ends. Its reads are patient by default, for a busy machine. */
export async function opened(scaler, trigger) {
  const open = await openTrigger(scaler, trigger);
  onTestFinished(() => open.close());
  const read = (context) => open.read({ timeoutMs: open.prepared.timeoutMs ?? 20_000, ...context });
  return { ...open, read, value: async (context) => (await read(context)).samples[0].value };
}

/** The error of a read that must fail, as "CODE message". */
export const failureOf = (reading) =>
  reading.then(
    (result) => Promise.reject(new Error(`the read gave ${JSON.stringify(result)}`)),
    (error) => `${error.code} ${error.message}`,
  );

/**
 * An HTTP stand-in for the length of a test. `answer` gets { method, url, headers, body, socket } and returns
 * { status, headers, body }, where a body that is not text is sent as JSON.
 */
export async function recordingServer(answer, tls) {
  const recorded = { requests: [], connections: 0 };
  const server = (tls ? https : http).createServer(tls ?? {}, async (incoming, response) => {
    const { method, headers, socket } = incoming;
    const request = {
      method,
      headers,
      socket,
      url: new URL(incoming.url, recorded.url),
      body: await text(incoming),
    };
    recorded.requests.push(request);
    const { status = 200, headers: sent, body = "" } = await answer(request);
    response.writeHead(status, sent).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  server.on("connection", () => recorded.connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  recorded.url = `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}`;
  return recorded;
}
