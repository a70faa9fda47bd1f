// Logins and parameters. test/servers/opensearch.test.ts has the searches, on a server without the security plug-in.
import { expect, test } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { opensearch } from "../../../scalers/opensearch.js";
import { clientCertificate, createAuthority, serverCertificate } from "../../lab/certificates.js";
import { opened, recordingServer } from "../../lab/trigger-reads.js";
import { metricNameOf } from "../../lab/triggers.js";

const base = { addresses: "https://a:9200,https://b:9200", index: "jobs", query: "{}", valueLocation: "n" };
const user = { username: "a", password: "b" };

test("logs in as a user, or with enableTLS by certificate alone", async () => {
  const authority = await createAuthority("search");
  const [own, client] = await Promise.all([
    serverCertificate(authority),
    clientCertificate(authority, "reader"),
  ]);
  const { url, requests } = await recordingServer(
    ({ socket }) => ({
      body: {
        timed_out: false,
        _shards: { total: 1, successful: 1, failed: 0 },
        n: socket.authorized ? 2 : 1,
      },
    }),
    { cert: own.cert, key: own.key, ca: authority.cert, requestCert: true, rejectUnauthorized: false },
  );
  const read = async (auth) =>
    (
      await opened(opensearch, {
        metadata: { ...base, addresses: url },
        auth: { ...user, caCert: authority.cert, ...auth },
      })
    ).value();
  expect([
    await read(),
    await read({ enableTLS: "true", clientCert: client.cert, clientKey: client.key }),
  ]).toEqual([1, 2]);
  expect(requests.map(({ headers }) => headers.authorization)).toEqual(["Basic YTpi", undefined]);
});

test.each([
  [{ enableTLS: "true", clientKey: "k" }, /both clientCert and clientKey/],
  [{ enableTLS: "true", clientCert: "c" }, /both clientCert and clientKey/],
  [{ username: "" }, /set username and password/],
  [{ password: "" }, /set username and password/],
  [{ query: "" }, /set query or searchTemplateName/],
  [{ searchTemplateName: "t" }, /not both/],
  [{ addresses: "" }, /addresses is required/],
  [{ index: "" }, /index is required/],
  [{ valueLocation: "" }, /valueLocation is required/],
  ...["a", ":1", "a:"].map((parameters) => [{ parameters }, /parameters/]),
  [{ addresses: "http://a", caCert: "pem" }, /caCert is set.*not encrypted/],
])("%j is refused", (metadata, message) =>
  expect(() => prepareTestTrigger(opensearch, { metadata: { ...base, ...user, ...metadata } })).toThrow(
    message,
  ),
);

test("has KEDA's metric names", () =>
  expect([base, { searchTemplateName: "late" }].map((each) => metricNameOf(opensearch, each))).toEqual([
    "opensearch-query",
    "opensearch-late",
  ]));
