import { expect, test } from "vitest";
import { prepareTestTrigger } from "../../../scalers/contract/harness.js";
import { pulsar } from "../../../scalers/pulsar.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { cautionsFor, metricNameOf } from "../../lab/triggers.js";

const base = { topic: "persistent://shop/default/a b", subscription: "workers" };
const stats = (more) => ({
  body: { subscriptions: { workers: { msgBacklog: 5 }, other: { msgBacklog: 9 } }, ...more },
});

async function against(answer, metadata, auth = {}) {
  const server = await recordingServer(() => answer);
  return {
    server,
    ...(await opened(pulsar, { metadata: { ...base, adminURL: server.url, ...metadata }, auth })),
  };
}

test("reads the subscription's backlog with a token", async () => {
  const { server, value } = await against(stats(), { authModes: "bearer" }, { bearerToken: "t" });
  expect(await value()).toBe(5);
  expect(server.requests[0]).toMatchObject({
    url: { pathname: "/admin/v2/persistent/shop/default/a%20b/stats" },
    headers: { authorization: "Bearer t", "x-pulsar-auth-method-name": "token" },
  });
  expect(metricNameOf(pulsar, base)).toBe("pulsar-persistent://shop/default/a b-workers");
});

test("reads a partitioned topic with an OAuth client from the metadata", async () => {
  const issuer = await recordingServer(() => ({ body: { access_token: "granted" } }));
  const oauth = {
    authModes: "oauth",
    oauthTokenURI: issuer.url,
    clientID: "c",
    EndpointParams: "audience=p",
  };
  const whole = stats({ metadata: { partitions: 2 }, partitions: { a: {}, b: {} } });
  const { server, value } = await against(
    whole,
    { ...oauth, isPartitionedTopic: "true" },
    { clientSecret: "s" },
  );
  expect(await value()).toBe(5);
  expect(issuer.requests[0].body).toContain("audience=p");
  expect(server.requests[0].url.pathname).toMatch(/\/partitioned-stats$/);
  expect(server.requests[0].headers.authorization).toBe("Bearer granted");
});

test.each([
  [stats({ subscriptions: {} }), /no subscription workers/],
  [stats({ subscriptions: { workers: {} } }), /did not answer as Pulsar/],
  [stats({ metadata: { partitions: 3 }, partitions: { a: {} } }), /only 1 of the topic's 3/],
  [{ status: 404 }, /isPartitionedTopic/],
])("%j is an error", async (answer, message) =>
  expect(await failureOf((await against(answer)).read())).toMatch(message),
);

test("follows a redirect to the topic's owner, with the token", async () => {
  const owner = await recordingServer(() => stats());
  const location = `${owner.url}/admin/v2/persistent/shop/default/a%20b/stats?authoritative=true`;
  const { value } = await against(
    { status: 307, headers: { location } },
    { authModes: "bearer" },
    { bearerToken: "t" },
  );
  expect(await value()).toBe(5);
  expect(owner.requests).toMatchObject([
    { url: { search: "?authoritative=true" }, headers: { authorization: "Bearer t" } },
  ]);
});

test("does not follow one to another path or scheme", async () => {
  const other = await recordingServer(() => stats());
  const path = "/admin/v2/persistent/shop/default/a%20b/stats";
  for (const location of [`${other.url}/secrets`, other.url.replace("http", "https") + path])
    expect(await failureOf((await against({ status: 307, headers: { location } })).read())).toMatch(
      /Pulsar proxy/,
    );
  expect(other.connections).toBe(0);
});

test("leaves out unacknowledged messages for a ScaledJob that adds its running Jobs", async () => {
  const { url } = await recordingServer(() =>
    stats({ subscriptions: { workers: { msgBacklog: 5, unackedMessages: 2 } } }),
  );
  const read = async (wantsWorkInProgress) =>
    (await opened(pulsar, { metadata: { ...base, adminURL: url }, wantsWorkInProgress })).value();
  expect([await read(true), await read(false)]).toEqual([5, 3]);
});

test("tls: enable sends the certificate, without a warning", () => {
  const [metadata, auth] = [
    { ...base, adminURL: "https://a", tls: "enable" },
    { cert: "c", key: "k" },
  ];
  expect(prepareTestTrigger(pulsar, { metadata, auth }).endpoint.server.tls).toMatchObject(auth);
  expect(cautionsFor(pulsar, metadata, auth)).toEqual([]);
});
