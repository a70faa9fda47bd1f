import dns from "node:dns";
import { expect, test } from "vitest";
import { azureBlob } from "../../../scalers/azure-storage/blob.js";
import { globToPattern } from "../../../scalers/azure-storage/glob.js";
import { azureQueue } from "../../../scalers/azure-storage/queue.js";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { patternCompiler } from "../../../scalers/kit/pattern.js";
import { outcomeOfReading } from "../../../src/readings/outcome.js";
import { toValues } from "../../../src/readings/reading.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { metricNameOf } from "../../lab/triggers.js";

const asPod = { podIdentity: { provider: "azure-workload" }, permissions: { podIdentity: true } };
const serverOf = (metadata, trigger) =>
  prepareTestTrigger(azureQueue, { metadata: { queueName: "q", ...metadata }, ...trigger }).endpoint.server;

test.each([
  ["AccountName=a;AccountKey=aw==", "https://a.queue.core.windows.net"],
  [
    " accountname=a; AccountKey=aw==;EndpointSuffix=core.chinacloudapi.cn;\n",
    "https://a.queue.core.chinacloudapi.cn",
  ],
  [
    "QueueEndpoint=https://q.example/;SharedAccessSignature=?sv=1&sig=a%2B",
    "https://q.example/?sv=1&sig=a%2B",
  ],
])("%j is at %s", (connection, url) => expect(serverOf({ connection }).url).toBe(url));

test.each([
  [{}, "https://a.queue.core.windows.net"],
  [{ cloud: "AzureUSGovernmentCloud" }, "https://a.queue.core.usgovcloudapi.net"],
  [{ cloud: "Private", endpointSuffix: "queue.example" }, "https://a.queue.example"],
])("the pod's identity with %j goes to %s", (metadata, url) =>
  expect(serverOf({ accountName: "a", ...metadata }, asPod)).toMatchObject({
    url,
    signing: { azure: { scope: "https://storage.azure.com/.default" } },
  }),
);

test.each([
  [{}, {}, /connectionFromEnv/],
  [{ connection: "UseDevelopmentStorage=true" }, {}, /AccountName or QueueEndpoint/],
  [{ connection: "AccountName=a" }, {}, /AccountKey, or SharedAccessSignature/],
  [{}, asPod, /needs accountName/],
  [{ accountName: "b.example/" }, asPod, /without its domain/],
  [{ accountName: "a", cloud: "Private" }, asPod, /needs endpointSuffix/],
])("%j is refused", (metadata, trigger, message) =>
  expect(() => serverOf(metadata, trigger)).toThrow(message),
);

test("have KEDA's metric names", () => {
  expect(metricNameOf(azureQueue, { queueName: "q" })).toBe("azure-queue-q");
  expect(metricNameOf(azureBlob, { blobContainerName: "c" })).toBe("azure-blob-c");
});

test.each(["in", "in/"])("blobPrefix %s lists the folder in/", (blobPrefix) => {
  const metadata = { blobContainerName: "c", blobPrefix, connection: "AccountName=a;AccountKey=aw==" };
  expect(prepareTestTrigger(azureBlob, { metadata }).query.prefix).toBe("in/");
});

test.each([
  ["**/*.json", "a/b/c.json", "c.json"],
  ["a.b+(c),d}", "a.b+(c),d}", "axb+(c),d}"],
  ["[a-c]?", "bé", "dé"],
  ["[!a-c^]", "d", "^"],
  ["{a,b{c,*d}}", "bxd", "b"],
  ["\\*\\d\\\\", "*d\\", "x1\\"],
])("the glob %s matches %s and not %s", async (glob, yes, no) => {
  const matches = (await patternCompiler("globPattern"))(globToPattern(glob));
  expect([matches(yes), matches(no)]).toEqual([true, false]);
});

test.each(["[a", "[]", "{a,b", "[z-a]", "a".repeat(501)])("the glob %s is refused", (glob) =>
  expect(() => globToPattern(glob)).toThrow(/globPattern/),
);

const page = (blobs, marker) =>
  `<EnumerationResults><Blobs>${blobs}</Blobs><NextMarker>${marker}</NextMarker></EnumerationResults>`;
const blob = "<Blob><Name>1</Name></Blob>";

test.each([
  ["is followed past an empty page", { body: page(blob, "") }, /^2$/],
  ["that fails at its end is an error", { status: 503 }, /^UNAVAILABLE/],
  ["that is cut short is an error", { body: page(blob, "").slice(0, -10) }, /XML/],
])("a listing %s", async (_name, last, outcome) => {
  const answers = [{ body: page(blob, "a") }, { body: page("", "b") }, last];
  const { url } = await recordingServer(() => answers.shift());
  const metadata = { blobContainerName: "c", connection: `BlobEndpoint=${url};SharedAccessSignature=sig=s` };
  const reading = (await opened(azureBlob, { metadata })).value();
  expect(await reading.then(String, () => failureOf(reading))).toMatch(outcome);
});

test("a listing of more than 100 pages gives a lower bound", async () => {
  const { url } = await recordingServer(() => ({ body: page(blob, "more") }));
  const metadata = { blobContainerName: "c", connection: `BlobEndpoint=${url};SharedAccessSignature=sig=s` };
  expect(await (await opened(azureBlob, { metadata })).read()).toEqual({
    samples: [{ value: 100 }],
    lowerBound: true,
  });
});

test.each([
  [5, { samples: [{ value: 5 }] }],
  [32, { samples: [{ value: 90, surelyWaiting: 32 }] }],
])(
  "a queue with %i visible messages leaves out those that Jobs hold, or says that it could not",
  async (visible, expected) => {
    const { url } = await recordingServer(() => ({
      headers: { "x-ms-approximate-messages-count": "90" },
      body: `<QueueMessagesList>${"<QueueMessage><MessageId>1</MessageId></QueueMessage>".repeat(visible)}</QueueMessagesList>`,
    }));
    const metadata = { queueName: "q", connection: `QueueEndpoint=${url};SharedAccessSignature=sig=s` };
    expect(await (await opened(azureQueue, { metadata, wantsWorkInProgress: false })).read()).toEqual(
      expected,
    );
  },
);

test("what surely waits reaches the metrics that a ScaledJob counts by", () => {
  const reading = toValues(
    { samples: [{ value: 90, surelyWaiting: 32 }] },
    { scaler: azureQueue, series: "one" },
  );
  const trigger = { index: 0, spec: { type: "azure-queue" }, target: 5, activation: 0 };
  expect(outcomeOfReading(trigger, reading).metrics).toMatchObject([{ value: 90, surelyWaiting: 32 }]);
});

test.for([
  ["a-secondary.SERVICE.core.invalid", true],
  ["a-secondary.z7.SERVICE.storage.invalid", true],
  ["secondary.SERVICE.core.invalid", false],
  ["files-secondary.shop.invalid", false],
])("whether %s gives a lower bound is %s", async ([host, isBound]) => {
  const { url } = await recordingServer(({ url }) => ({
    headers: { "x-ms-approximate-messages-count": "0" },
    body: url.searchParams.has("peekonly")
      ? "<QueueMessagesList/>"
      : "<EnumerationResults><Blobs/></EnumerationResults>",
  }));
  const lookup = (_host, options, found) => dns.lookup("127.0.0.1", options, found);
  const at = (service) => url.replace("127.0.0.1", host.replace("SERVICE", service));
  const connection = `AccountName=a;AccountKey=aw==;QueueEndpoint=${at("queue")};BlobEndpoint=${at("blob")}`;
  for (const [scaler, metadata] of [
    [azureQueue, { queueName: "q" }],
    [azureQueue, { queueName: "q", queueLengthStrategy: "visibleonly" }],
    [azureBlob, { blobContainerName: "c" }],
  ]) {
    const connect = (endpoint, context) => scaler.connect(endpoint, { ...context, lookup });
    const { read } = await opened({ ...scaler, connect }, { metadata, auth: { connection } });
    const { samples, lowerBound = false } = await read();
    expect(samples).toEqual([{ value: 0 }]);
    expect(lowerBound).toEqual(isBound && expect.stringMatching(/name its primary/));
  }
});
