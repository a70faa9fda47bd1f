import { lookup } from "node:dns";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { HttpClient } from "../../../scalers/kit/http/client.js";
import { recordingServer } from "../../lab/trigger-reads.js";

test("a read that is given up just as its answer ends leaves no error without a listener", async () => {
  const server = await recordingServer(() => ({ body: { n: 3 } }));
  const client = new HttpClient(server.url, {}, lookup);
  const uncaught = [];
  const note = (error) => uncaught.push(error.message);
  process.on("uncaughtException", note);
  onTestFinished(() => {
    process.off("uncaughtException", note);
    client.close();
  });

  // The second request has a connection of its own, because the first one's was destroyed.
  for (let request = 0; request < 2; request++) {
    const abort = new AbortController();
    const { body } = await client.get({ url: new URL(server.url), signal: abort.signal });
    abort.abort();
    await nextTurn();
    expect(body).toBe('{"n":3}');
  }
  expect(uncaught).toEqual([]);
});
