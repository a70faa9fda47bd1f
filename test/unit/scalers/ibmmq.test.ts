// The stand-in answers as the mqweb server's `runCommandJSON` does.
import { expect, test } from "vitest";
import { ibmmq } from "../../../scalers/ibmmq.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";

const PATH = "/ibmmq/rest/v2/admin/action/qmgr/QM1/mqsc";
const good = (parameters) => ({ completionCode: 0, reasonCode: 0, parameters });
const bad = (reasonCode) => ({
  completionCode: 2,
  reasonCode,
  message: ["AMQ8147E: the server's own words"],
});
function commandAnswer(commandResponse) {
  const failed = commandResponse.some(({ completionCode }) => completionCode);
  return {
    body: { commandResponse, overallCompletionCode: failed ? 2 : 0, overallReasonCode: failed ? 3008 : 0 },
  };
}

const queueManager =
  (queues) =>
  ({ body }) => {
    const { name, qualifier } = JSON.parse(body);
    const found = Object.entries(queues).filter(([queue]) =>
      name.endsWith("*") ? queue.startsWith(name.slice(0, -1)) : queue === name,
    );
    const describe = ([queue, { curdepth, uncom = "NO" }]) =>
      good(
        qualifier === "qlocal"
          ? { queue, type: "QLOCAL", curdepth }
          : { queue, type: "QUEUE", curdepth, uncom },
      );
    return commandAnswer(found.length > 0 ? found.map(describe) : [bad(2085)]);
  };

async function against(answer, metadata, more) {
  const server = await recordingServer(answer);
  const trigger = {
    metadata: { host: server.url + PATH, ...metadata },
    auth: { username: "a", password: "b" },
  };
  return { server, ...(await opened(ibmmq, { ...trigger, ...more })) };
}

const busy = queueManager({ "APP.1": { curdepth: 1 }, "APP.2": { curdepth: 0 }, OTHER: { curdepth: 10 } });

test("asks for the depth with a login and the header that mqweb requires", async () => {
  const { server, value } = await against(busy, { queueName: "OTHER" });
  expect(await value()).toBe(10);
  const [{ method, url, headers, body }, ...later] = server.requests;
  expect([method, url.pathname, headers.authorization, later]).toEqual(["POST", PATH, "Basic YTpi", []]);
  expect(headers).toHaveProperty("ibm-mq-rest-csrf-token");
  expect(JSON.parse(body)).toEqual({
    ...{ type: "runCommandJSON", command: "display", qualifier: "qlocal" },
    ...{ name: "OTHER", responseParameters: ["CURDEPTH"] },
  });
});

test.for([
  [{ queueNames: "APP.1, OTHER" }, 10],
  [{ queueName: "APP.1,OTHER,OTHER", operation: "sum" }, 11],
  [{ queueName: "APP.1,APP.2", operation: "avg" }, 0.5],
  [{ queueName: "*", operation: "sum" }, 11],
])("%j gives %d", async ([metadata, expected]) =>
  expect(await (await against(busy, metadata)).value()).toBe(expected),
);

test.for([
  ["NO", 0],
  ["No", 0],
  ["YES", 1],
  [3, 3],
  ["3", 3],
  [0, 0],
  ["unheard of", 1],
])("an empty queue with UNCOM %j has the activity %d", async ([uncom, activity]) => {
  const { read } = await against(queueManager({ Q: { curdepth: 0, uncom } }), { queueName: "Q" });
  expect((await read()).samples).toMatchObject([{ value: 0, activity }]);
});

test("an empty queue whose status has no UNCOM does not read as idle", async () => {
  const answer = () => commandAnswer([good({ queue: "Q", curdepth: 0 })]);
  expect(await failureOf((await against(answer, { queueName: "Q" })).read())).toMatch(/gave no UNCOM for Q/);
});

test("z/OS's responses that describe no queue are passed over", async () => {
  const answer = () => commandAnswer([good(undefined), good({ queue: "Q", curdepth: 4 }), good({})]);
  expect(await (await against(answer, { queueName: "Q" })).value()).toBe(4);
});

test("a name stays text in the command", async () => {
  const queueName = 'Q" "command": "clear';
  const { server, read } = await against(busy, { queueName });
  await failureOf(read());
  expect(JSON.parse(server.requests[0].body)).toMatchObject({ command: "display", name: queueName });
});

test.for([
  [
    "one of the queues is missing",
    busy,
    /^FAILED_PRECONDITION .* for TYPO \(reason 2085\): there is no such local queue/,
  ],
  ["one match may not be displayed", () => commandAnswer([good({ curdepth: 1 }), bad(2035)]), /grant \+dsp/],
  ["the queue manager is stopping", () => commandAnswer([bad(2161)]), /^UNAVAILABLE .*reason 2161/],
  ["no depth comes back", () => commandAnswer([good({ queue: "Q" })]), /gave no CURDEPTH/],
  ["the login is refused", () => ({ status: 401 }), /check username and password/],
  [
    "the queue manager is unknown",
    () => ({ status: 404, body: { error: [{ msgId: "MQWB0009E" }] } }),
    /queue manager's name/,
  ],
])("fails if %s", async ([, answer, message]) => {
  const failure = await failureOf((await against(answer, { queueName: "OTHER,TYPO" })).read());
  expect(failure).toMatch(message);
  expect(failure).not.toContain("own words");
});
