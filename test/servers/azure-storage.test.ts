// azure-queue and azure-blob against Azurite, Microsoft's emulator, which checks signatures as the service does.
import { createHmac, randomBytes } from "node:crypto";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { azureEventHub } from "../../scalers/azure-eventhub/index.js";
import { azureBlob } from "../../scalers/azure-storage/blob.js";
import { azureQueue } from "../../scalers/azure-storage/queue.js";
import { startEventHubs } from "../lab/event-hubs.js";
import { freePort } from "../lab/ports.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { npmModules } from "../lab/programs.js";
import { failureOf, opened } from "../lab/trigger-reads.js";

const key = randomBytes(64).toString("base64");
const urls = {};

/** An account SAS, which the test's own writes use too. */
function sas(sp) {
  const fields = {
    sp,
    ss: "bq",
    srt: "sco",
    st: "",
    se: "2099-01-01T00:00:00Z",
    sip: "",
    spr: "",
    sv: "2019-07-07",
  };
  const signed = ["lab", ...Object.values(fields), ""].join("\n");
  const sig = createHmac("sha256", Buffer.from(key, "base64")).update(signed).digest("base64");
  return String(new URLSearchParams(Object.entries({ ...fields, sig }).filter(([, value]) => value)));
}

async function call(service, method, path, body, headers) {
  const url = `${urls[service]}/${path}${path.includes("?") ? "&" : "?"}${sas("rwdlacup")}`;
  const response = await fetch(url, { method, body, headers: { "x-ms-blob-type": "BlockBlob", ...headers } });
  const answer = await response.text();
  if (!response.ok) throw new Error(`${response.status} ${answer}`);
  return answer;
}

const connection = (login = `AccountName=lab;AccountKey=${key}`) =>
  `${login};QueueEndpoint=${urls.queue};BlobEndpoint=${urls.blob}/;`;
const read = async (scaler, metadata, login) =>
  (await opened(scaler, { metadata, auth: { connection: connection(login) } })).value();

async function fillQueue(name, count) {
  await call("queue", "PUT", name);
  const message = "<QueueMessage><MessageText>a &amp; b</MessageText></QueueMessage>";
  for (let sent = 0; sent < count; sent++) await call("queue", "POST", `${name}/messages`, message);
}

async function fillContainer(name, blobs) {
  await call("blob", "PUT", `${name}?restype=container`);
  for (let start = 0; start < blobs.length; start += 20)
    await Promise.all(
      blobs.slice(start, start + 20).map((blob) => call("blob", "PUT", `${name}/${encodeURI(blob)}`, "")),
    );
}

beforeAll(async () => {
  const program = join(npmModules("azurite@3.35.0"), "azurite/dist/src/azurite.js");
  const flags = ["--disableTelemetry", "--inMemoryPersistence", "--silent"];
  for (const service of ["blob", "queue", "table"]) {
    const port = await freePort();
    urls[service] = `http://127.0.0.1:${port}/lab`;
    flags.push(`--${service}Host`, "127.0.0.1", `--${service}Port`, String(port));
  }
  const azurite = startProcess(process.execPath, [program, ...flags], {
    cwd: scratchFolder("azurite"),
    env: { AZURITE_ACCOUNTS: `lab:${key}` },
  });
  await azurite.ready(
    async () => (await call("blob", "GET", "?comp=list")) && call("queue", "GET", "?comp=list"),
  );
  await fillContainer("files", [
    "a.json",
    "b.txt",
    "in/1.json",
    "in/2.csv",
    "in/deep/3.json",
    "inbox/4.json",
    "a b+&é/5",
  ]);
});

test("a queue counts all its messages or the visible ones, and reading takes none", async () => {
  await fillQueue("orders", 5);
  await call("queue", "GET", "orders/messages?numofmessages=2&visibilitytimeout=600");
  const visible = { queueName: "orders", queueLengthStrategy: "visibleonly" };
  expect([await read(azureQueue, visible), await read(azureQueue, visible)]).toEqual([3, 3]);
  expect(await read(azureQueue, { queueName: "orders" })).toBe(5);
  expect(await call("queue", "GET", "orders/messages?peekonly=true&numofmessages=32")).not.toMatch(
    /<DequeueCount>[^0]/,
  );
});

test.each([0, 1, 40])("visibleonly reads a queue of %i", async (count) => {
  await fillQueue(`holds-${count}`, count);
  expect(await read(azureQueue, { queueName: `holds-${count}`, queueLengthStrategy: "visibleOnly" })).toBe(
    count,
  );
});

test.each([
  [{}, 2],
  [{ recursive: "true" }, 7],
  [{ blobPrefix: "in" }, 2],
  [{ blobPrefix: "in/" }, 2],
  [{ blobPrefix: "in", recursive: "true" }, 4],
  [{ blobPrefix: "a b+&é" }, 1],
  [{ blobPrefix: "none" }, 0],
  [{ blobPrefix: "in/1", blobDelimiter: "." }, 1],
  [{ globPattern: "*.json" }, 4],
  [{ globPattern: "*.json", blobPrefix: "in" }, 2],
  [{ globPattern: "/in/?.{json,csv}" }, 2],
])("blobs under %j are %i", async (metadata, count) =>
  expect(await read(azureBlob, { blobContainerName: "files", ...metadata })).toBe(count),
);

test("blobs are counted over several pages", async () => {
  await fillContainer(
    "many",
    Array.from({ length: 1010 }, (_, index) => `${index}&&`),
  );
  expect(await read(azureBlob, { blobContainerName: "many" })).toBe(1010);
});

test("a signature that may only read and list is enough", async () => {
  await fillQueue("signed", 2);
  const login = `SharedAccessSignature=${sas("rl")}`;
  expect(await read(azureQueue, { queueName: "signed" }, login)).toBe(2);
  expect(await read(azureQueue, { queueName: "signed", queueLengthStrategy: "visibleonly" }, login)).toBe(2);
  expect(await read(azureBlob, { blobContainerName: "files" }, login)).toBe(2);
});

test("what is missing, or a wrong key, is an error", async () => {
  expect(await failureOf(read(azureQueue, { queueName: "absent" }))).toMatch(/404.*queueName/);
  expect(await failureOf(read(azureBlob, { blobContainerName: "absent" }))).toMatch(/404.*blobContainerName/);
  const wrong = "AccountName=lab;AccountKey=d3Jvbmc=";
  expect(await failureOf(read(azureQueue, { queueName: "orders" }, wrong))).toMatch(/403.*credentials/);
  expect(await failureOf(read(azureBlob, { blobContainerName: "files" }, wrong))).toMatch(/403.*credentials/);
});

test("azure-eventhub reads checkpoints in a blob's metadata and in its content, and counts all where there is none", async () => {
  const hubs = await startEventHubs(Array(3).fill([0, 99]));
  const trigger = (login) =>
    opened(azureEventHub, {
      metadata: { eventHubName: "orders", unprocessedEventThreshold: "1000" },
      auth: { connection: hubs.connection, storageConnection: connection(login) },
    });
  const { value } = await trigger();
  expect(await value()).toBe(300);

  await fillContainer("azure-webjobs-eventhub", []);
  const folder = "azure-webjobs-eventhub/127.0.0.1/orders";
  await call("blob", "PUT", `${folder}/$default/checkpoint/0`, "", { "x-ms-meta-sequencenumber": "94" });
  await call("blob", "PUT", `${folder}/$Default/1`, '{"Offset":"1","SequenceNumber":79}');
  expect(await value()).toBe(5 + 20 + 100);
  expect(await failureOf((await trigger("AccountName=lab;AccountKey=d3Jvbmc=")).read())).toMatch(
    /403.*storageConnection/,
  );
});
