import { strategyDifference } from "../contract/cautions.js";
import {
  basicAuthorization,
  defineHttpScaler,
  flag,
  header,
  httpUrl,
  integer,
  listOf,
  MetricError,
  parsed,
  text,
  type Values,
  z,
} from "../kit/index.js";
import { readLongList } from "../kit/http/long-list.js";
import { jsonOrNothing } from "../kit/oauth.js";
import { DOWNLOADS, type NodeKind, ownsSlot, servesRequest } from "./capabilities.js";

/** The requests come last, as their list may be cut short. Each can carry a whole browser extension. */
const QUERY = `{
  nodesInfo { nodes { status maxSession sessionCount stereotypes sessions { slot { stereotype } } } }
  sessionsInfo { sessionQueueRequests }
}`;
const REQUESTS = ["data", "sessionsInfo", "sessionQueueRequests"];

/** The Grid sends capabilities as JSON inside a string. */
const embedded = <T>(schema: z.ZodType<T>): z.ZodType<T> => z.string().transform(jsonOrNothing).pipe(schema);
const capabilities = z.record(z.string(), z.unknown());
const request = embedded(capabilities);

const node = z.object({
  status: z.string(),
  maxSession: z.number(),
  sessionCount: z.number(),
  stereotypes: embedded(listOf(z.object({ slots: z.number(), stereotype: capabilities }))),
  sessions: listOf(z.object({ slot: z.object({ stereotype: embedded(capabilities) }) })),
});
const grid = z.object({
  sessionsInfo: z.object({ sessionQueueRequests: z.tuple([]) }),
  nodesInfo: z.object({ nodes: listOf(node) }),
});
const answer = z.object({ data: z.unknown().optional(), errors: listOf(z.unknown()).nullish() });

const from = ["auth", "env"] as const;
const parameters = {
  url: {
    schema: httpUrl(),
    from: ["auth", "metadata"],
    doc: "The Grid's GraphQL endpoint, ending in `/graphql`.",
  },
  browserName: { schema: text().optional(), doc: "The browser that requests ask for." },
  sessionBrowserName: { schema: text().optional(), doc: "Its name on a node, where that differs." },
  browserVersion: {
    schema: text().optional(),
    doc: "The nodes' version. A request may give the start of it.",
  },
  platformName: { schema: text().optional(), doc: "The nodes' platform." },
  capabilities: {
    schema: parsed("a JSON object", (json) => capabilities.safeParse(jsonOrNothing(json)).data).optional(),
    doc: "More capabilities that a request and a node must have.",
  },
  nodeMaxSessions: { schema: integer().default(1), doc: "The sessions that one new node takes." },
  includeOngoingSessions: {
    schema: flag().optional(),
    doc: "Count the nodes that have a session. Unset, it is true except under a ScaledJob's `accurate` or `eager`.",
  },
  enableManagedDownloads: { schema: flag().default(true), doc: "The nodes offer `se:downloadsEnabled`." },
  activationThreshold: { schema: integer().default(0), role: "activation", doc: "Active above this value." },
  authType: {
    schema: text().optional(),
    from,
    doc: "`Basic`, or the scheme for `accessToken`, such as `Bearer`.",
  },
  username: { schema: text().optional(), from, doc: "For basic authentication." },
  password: { schema: text().optional(), from, secret: true, doc: "That user's password." },
  accessToken: { schema: text().optional(), from, secret: true, doc: "Sent after `authType`." },
  unsafeSsl: { schema: flag().default(false), doc: "Do not verify the server." },
} as const;

function loginOf({
  authType,
  username,
  password,
  accessToken,
}: Values<typeof parameters>): Record<string, string> {
  const isBasic = authType?.toLowerCase() === "basic";
  if ((isBasic || !authType) && username && password)
    return { authorization: basicAuthorization(`${username}:${password}`) };
  if (isBasic || !accessToken) return {};
  return header(
    "accessToken or authType",
    "authorization",
    authType ? `${authType} ${accessToken}` : accessToken,
  );
}

/** The busy nodes, and the new nodes for the requests that no present node has room for. */
function demandOn(
  { nodesInfo }: z.output<typeof grid>,
  waiting: number,
  kind: NodeKind,
  perNode: number,
): { busyNodes: number; newNodes: number } {
  let [busyNodes, room] = [0, 0];
  for (const { status, maxSession, sessionCount, stereotypes, sessions } of nodesInfo.nodes) {
    const busy = sessions.filter(({ slot }) => ownsSlot(kind, slot.stereotype)).length;
    const slots = stereotypes.reduce(
      (sum, each) => sum + (ownsSlot(kind, each.stereotype) ? each.slots : 0),
      0,
    );
    if (busy > 0) busyNodes++;
    if (status.toUpperCase() === "UP" && slots > busy) room += Math.max(maxSession - sessionCount, 0);
  }
  return { busyNodes, newNodes: Math.ceil(Math.max(waiting - room, 0) / perNode) };
}

export const seleniumGrid = defineHttpScaler({
  type: "selenium-grid",
  service: "Selenium Grid",
  parameters,
  defaultTarget: 1,
  workInProgress: ({ includeOngoingSessions }, trigger) =>
    (includeOngoingSessions ?? trigger.wantsWorkInProgress) ? "included" : "omitted",
  metricName: ({ browserName, browserVersion, platformName }) =>
    ["selenium-grid", browserName, browserVersion, platformName].filter(Boolean).join("-"),
  differences: [
    strategyDifference("includeOngoingSessions"),
    {
      text: "a busy node counts once, where KEDA asks for a replica for each of its sessions",
      parameter: "nodeMaxSessions",
      when: ({ values }) => (values.nodeMaxSessions ?? 1) > 1,
    },
    { text: "an answer with GraphQL errors or a missing part is an error, where KEDA counts what is left" },
    { text: "capabilities that are not a JSON object are refused, where KEDA logs that and goes on" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { url: `http://127.0.0.1:${port}/graphql`, browserName: "chrome" },
      auth: { username: "admin", password: secret },
    },
  ],

  prepare(values, trigger) {
    const {
      browserName = "",
      sessionBrowserName = browserName,
      browserVersion = "",
      platformName = "",
    } = values;
    const kind: NodeKind = {
      browserName: browserName.toLowerCase(),
      sessionBrowserName: sessionBrowserName.toLowerCase(),
      browserVersion,
      platformName: platformName.toLowerCase(),
      capabilities: { ...values.capabilities, ...(values.enableManagedDownloads && { [DOWNLOADS]: true }) },
    };
    return {
      server: { url: values.url, headers: loginOf(values), tls: { unsafeSsl: values.unsafeSsl } },
      query: {
        kind,
        perNode: Math.max(values.nodeMaxSessions, 1),
        countsBusy: values.includeOngoingSessions ?? trigger.wantsWorkInProgress,
      },
    };
  },

  async read(api, { kind, perNode, countsBusy }, context) {
    let waiting = 0;
    const { rest, lowerBound } = await readLongList(
      api,
      { json: { query: QUERY } },
      {
        path: REQUESTS,
        item: request,
        rest: answer,
        onItem: (each) => void (waiting += Number(servesRequest(kind, each))),
      },
      context,
    );
    // GraphQL answers 200 with whatever it could fetch, as when the router cannot reach the session queue.
    if (rest.errors?.length)
      throw new MetricError("UNAVAILABLE", "Selenium Grid answered only in part; see its router's log");
    const { busyNodes, newNodes } = demandOn(api.check(grid, rest.data), waiting, kind, perNode);
    return { samples: [{ value: newNodes + (countsBusy ? busyNodes : 0) }], lowerBound };
  },
});
