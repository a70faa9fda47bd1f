// The stand-in answers as the reference for the JSON API's objects.list says.
import { expect, test, vi } from "vitest";
import { gcpStorage } from "../../../scalers/gcp-storage.js";
import { startGoogle } from "../../lab/google.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { metricNameOf } from "../../lab/triggers.js";

async function against(names, metadata, trigger) {
  const google = await startGoogle();
  const { url, requests } = await recordingServer(({ url, headers }) => {
    if (!google.callerOf(headers)?.scope.endsWith("/devstorage.read_only")) return { status: 401 };
    if (url.pathname !== "/storage/v1/b/inbox/o") return { status: 404 };
    if (names === "busy") return { status: 429 };
    const {
      prefix = "",
      delimiter,
      pageToken = 0,
      maxResults,
      fields,
    } = Object.fromEntries(url.searchParams);
    if (fields !== "kind,items(name,size),nextPageToken") return { status: 400 };
    const found = names.filter(
      (name) => name.startsWith(prefix) && !(delimiter && name.includes(delimiter, prefix.length)),
    );
    const end = Number(pageToken) + Number(maxResults);
    const items = found
      .slice(pageToken, end)
      .map((name) => ({ name, size: /^in\/$|empty/.test(name) ? "0" : "12" }));
    return {
      body: { kind: "storage#objects", items: items[0] && items, nextPageToken: found[end] && `${end}` },
    };
  });
  vi.stubEnv("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE", url);
  metadata = { bucketName: "inbox", credentialsFromEnv: "KEY", ...metadata };
  return { requests, ...(await opened(gcpStorage, { metadata, env: { KEY: google.key }, ...trigger })) };
}

test.each([
  [{}, 4],
  [{ blobDelimiter: "/" }, 1],
  [{ blobPrefix: "in/" }, 3],
  [{ blobPrefix: "in/", blobDelimiter: "/" }, 2],
  [{ blobPrefix: "in", blobDelimiter: "/" }, 2],
  [{ blobPrefix: "none" }, 0],
])("%j counts %i, and no folder", async (metadata, count) =>
  expect(await (await against(["a", "in/", "in/1", "in/2 & 3", "in/deep/4"], metadata)).value()).toBe(count),
);

// googleapis/google-cloud-java#5203 reports folders that are not empty objects.
test("a folder with content of its own, or an empty file, is no work", async () =>
  expect(await (await against(["in/", "in/empty", "in/deep/"], {})).value()).toBe(0));

test.each([
  [2_500, {}, { samples: [{ value: 1_000 }], lowerBound: true }, 1],
  [2_500, { maxBucketItemsToScan: "1500" }, { samples: [{ value: 1_500 }], lowerBound: true }, 2],
  [2_500, { maxBucketItemsToScan: "2500" }, { samples: [{ value: 2_500 }] }, 3],
])("%i objects with %j", async (count, metadata, expected, calls) => {
  const { read, requests } = await against(Array(count).fill("a"), metadata);
  expect([await read(), requests.length]).toEqual([expected, calls]);
});

test("reads with the pod's identity, and a missing bucket is an error", async () => {
  const pod = { podIdentity: { provider: "gcp" }, permissions: { podIdentity: true } };
  expect(await (await against(["a"], { credentialsFromEnv: "" }, pod)).value()).toBe(1);
  expect(await failureOf((await against([], { bucketName: "inbx" })).read())).toMatch(/404.*bucketName/);
});

test.each([
  [{ bucketName: "" }, /bucketName is required/],
  [{ credentialsFromEnv: "" }, /no Google credentials/],
  [{ targetObjectCount: "AA" }, /whole number/],
  [{ maxBucketItemsToScan: "0" }, /at least 1/],
  [{ activationTargetObjectCount: "-1" }, /0 or more/],
])("%j is refused", (metadata, message) => expect(against([], metadata)).rejects.toThrow(message));

test("a 429 that names no time starts a pause", async () => {
  const { read, requests } = await against("busy");
  await expect(read()).rejects.toMatchObject({ retryAfterMs: 5_000 });
  expect([await failureOf(read()), requests.length]).toEqual([expect.stringMatching(/rate limit/), 1]);
});

test("has KEDA's metric name", () =>
  expect(metricNameOf(gcpStorage, { bucketName: "b" })).toBe("gcp-storage-b"));
