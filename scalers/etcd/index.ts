import { splitList } from "../contract/values.js";
import {
  type Address,
  brokerTlsParameters,
  chooseTls,
  decimal,
  defineScaler,
  impliedTlsDifference,
  misconfigured,
  missingParameter,
  parseAddress,
  parsed,
  text,
  timeoutParameter,
  toMetricValue,
} from "../kit/index.js";

const { tls, ca, cert, key, keyPassword } = brokerTlsParameters;
const MAX_ENDPOINTS = 16;
const LONGEST_INTERVAL_SECONDS = 86_400;

function parseEndpoints(written: string): { address: Address; https: boolean }[] | undefined {
  const entries = splitList(written);
  const members = entries.flatMap((entry) => {
    const address = parseAddress(entry.replace(/^https?:\/\/|\/$/g, ""));
    return address ? [{ address, https: entry.startsWith("https://") }] : [];
  });
  return members.length === entries.length && members.length > 0 && members.length <= MAX_ENDPOINTS
    ? members
    : undefined;
}

export const etcd = defineScaler({
  type: "etcd",
  parameters: {
    endpoints: {
      schema: parsed(`a list of up to ${MAX_ENDPOINTS} host:port`, parseEndpoints),
      doc: "The members. Each may start with `http://` or `https://`.",
    },
    watchKey: { schema: text(), doc: "The key that holds the number." },
    value: { schema: decimal().optional(), role: "target", doc: "The target value." },
    activationValue: { schema: decimal().default(0), role: "activation", doc: "Active above this value." },
    watchProgressNotifyInterval: {
      schema: parsed("a whole number above 0", (value) =>
        /^0*[1-9]\d*$/.test(value) ? Number(value) : undefined,
      ).default(600),
      doc: "The server's setting of that name, in seconds. A watch that is silent for twice as long starts again.",
    },
    username: { schema: text().optional(), from: ["auth", "env"], doc: "The user." },
    password: {
      schema: text().optional(),
      from: ["auth", "env"],
      secret: true,
      doc: "That user's password.",
    },
    tls,
    ca,
    cert,
    key,
    keyPassword,
    timeout: timeoutParameter,
  },
  metricName: ({ watchKey }) => watchKey && `etcd-${watchKey}`,
  workInProgress: () => "unknown",
  differences: [
    impliedTlsDifference,
    {
      text: "a change to the key starts a poll, which reads it again, where KEDA acts on the event's own value",
    },
    {
      text: "a read fails after --backend-timeout, 3 s by default, where KEDA waits 5 s",
      remedy: "set timeout",
    },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { endpoints: `127.0.0.1:${port}`, watchKey: "jobs" },
      auth: { username: "app", password: secret },
    },
  ],

  prepare(values, trigger) {
    const { endpoints, watchKey, username: name, password } = values;
    if ((name === undefined) !== (password === undefined))
      throw missingParameter(["username", "password"], "username and password must be set together");
    const members = endpoints.map(({ address, https }) => {
      trigger.requireHost(address.host);
      return {
        ...address,
        tls: chooseTls(values, https ? { parameter: "endpoints", on: true } : undefined),
      };
    });
    const silenceMs = 2_000 * Math.min(values.watchProgressNotifyInterval, LONGEST_INTERVAL_SECONDS);
    return {
      endpoint: { members, login: name && password ? { name, password } : undefined },
      query: { watchKey },
      channel: JSON.stringify([watchKey, silenceMs]),
      timeoutMs: values.timeout,
    };
  },

  async connect(endpoint, { lookup }) {
    const { EtcdClient } = await import("./client.js");
    return new EtcdClient(endpoint, lookup);
  },

  async read(client, { watchKey }, context) {
    const found = await client.get(watchKey, context);
    if (found === undefined)
      throw misconfigured(`etcd has no key ${watchKey}; if that means 0, store 0 in it`);
    return { samples: [{ value: toMetricValue(found, `the value of ${watchKey}`) }] };
  },

  listen: (client, channel, context) => client.watch(...(JSON.parse(channel) as [string, number]), context),

  close: (client) => client.close(),
});
