import { isIP } from "node:net";
import { addressOf } from "./kit/net/proxy.js";
import {
  defineHttpScaler,
  flag,
  type HttpApi,
  integer,
  invalidParameter,
  listOf,
  MetricError,
  misconfigured,
  missingParameter,
  parseAddress,
  parseJson,
  type ReadContext,
  statusError,
  text,
  z,
} from "./kit/index.js";

const MAX_SERVERS = 64;

interface Query {
  account: string;
  stream: string;
  consumer: string;
  omitsTaken: boolean;
}

const consumerSchema = z.object({
  name: z.string(),
  num_pending: z.number(),
  num_ack_pending: z.number(),
  delivered: z.object({ consumer_seq: z.number(), last_active: z.string().optional() }).optional(),
  config: z.object({ ack_wait: z.number().optional() }).optional(),
  cluster: z.object({ leader: z.string().optional() }).optional(),
});
const streamSchema = z.object({ name: z.string(), consumer_detail: listOf(consumerSchema).default([]) });
const jsz = z.object({
  server_id: z.string(),
  meta_cluster: z.object({}).optional(),
  account_details: listOf(
    z.object({ name: z.string(), id: z.string(), stream_detail: listOf(streamSchema).default([]) }),
  ).default([]),
});
const addresses = listOf(z.string(), MAX_SERVERS).default([]);
const varz = z.object({
  server_id: z.string(),
  server_name: z.string(),
  connect_urls: addresses,
  cluster: z.object({ urls: addresses }).optional(),
});

type Consumer = z.infer<typeof consumerSchema>;

/** One server of a cluster. Without a host, it is the one at the trigger's own address. */
interface Server {
  host?: string;
  id: string;
  name: string;
}

class Monitoring {
  constructor(
    private readonly api: HttpApi,
    private readonly query: Query,
    private readonly context: ReadContext,
  ) {}

  async consumerAt(host?: string): Promise<{ id: string; clustered: boolean; consumer?: Consumer }> {
    const { account, stream, consumer, omitsTaken } = this.query;
    const search = new URLSearchParams({
      acc: account,
      consumers: "true",
      ...(omitsTaken && { config: "true" }),
    });
    const answer = await this.#get(jsz, `/jsz?${search.toString()}`, host);
    return {
      id: answer.server_id,
      clustered: answer.meta_cluster !== undefined,
      consumer: answer.account_details
        .find(({ id, name }) => id === account || name === account)
        ?.stream_detail.find(({ name }) => name === stream)
        ?.consumer_detail.find(({ name }) => name === consumer),
    };
  }

  /** The consumer, if this server leads it. Only the leader's counts are current. */
  async ledBy(server: Server): Promise<Consumer | undefined> {
    const { id, consumer } = await this.consumerAt(server.host);
    // Behind a Service, each request may reach another server.
    return id === server.id && consumer?.cluster?.leader === server.name ? consumer : undefined;
  }

  /** Asks all the servers at once, so that one that is down delays nothing. */
  async findLeader(): Promise<{ server: Server; consumer: Consumer }> {
    const { connect_urls: advertised, cluster } = await this.#get(varz, "/varz");
    const hostsIn = (urls: string[] = []): string[] => urls.flatMap((url) => parseAddress(url)?.host ?? []);
    // As in KEDA, a server that is not advertised is taken for a pod under the endpoint's headless Service.
    const asPod = (host: string): string =>
      isIP(host) ? host : `${host.split(".")[0]}.${this.api.connection.url.hostname}`;
    const hosts = advertised.length > 0 ? hostsIn(advertised) : hostsIn(cluster?.urls).map(asPod);
    const asked = [undefined, ...new Set(hosts)].map(async (host) => {
      const { server_id: id, server_name: name } = await this.#get(varz, "/varz", host);
      const server = { host, id, name };
      const consumer = await this.ledBy(server);
      if (!consumer) throw new Error("not the leader");
      return { server, consumer };
    });
    return Promise.any(asked).catch(() => {
      throw new MetricError(
        "UNAVAILABLE",
        `no server that answers leads ${describe(this.query)}; check the names, and that every server's monitoring port can be reached`,
      );
    });
  }

  async #get<T>(schema: z.ZodType<T>, path: string, host?: string): Promise<T> {
    const { api, context } = this;
    const url = new URL(path, api.connection.url);
    if (host === undefined) return api.json(schema, { url: url.href });
    const response = await api.connection.sendTo({ host, port: addressOf(url).port }, url, context);
    if (response.status !== 200) throw statusError(response.url, response.status);
    return api.check(schema, parseJson(response.url, response.body));
  }
}

const describe = ({ account, stream, consumer }: Query): string =>
  `consumer ${consumer} of stream ${stream} in account ${account}`;

async function findConsumer(api: HttpApi, query: Query, context: ReadContext): Promise<Consumer> {
  const monitoring = new Monitoring(api, query, context);
  const known = context.remember<{ leader?: Server }>("leader", () => ({}));
  const { leader } = known;
  // It is forgotten first, so that a server that hangs costs only one read.
  known.leader = undefined;
  const current = leader && (await monitoring.ledBy(leader).catch(() => undefined));
  if (current) {
    known.leader = leader;
    return current;
  }
  const { clustered, consumer } = await monitoring.consumerAt();
  if (!clustered) {
    if (consumer) return consumer;
    throw misconfigured(`there is no ${describe(query)}; check the names, or create it`);
  }
  const found = await monitoring.findLeader();
  known.leader = found.server;
  return found.consumer;
}

/** NATS delivers a message again only to a worker that asks, so one whose worker has died must still start another. */
function waitingIn(
  { num_pending: waiting, num_ack_pending: taken, delivered, config }: Consumer,
  now: number,
): number {
  const isRecent = now - Date.parse(delivered?.last_active ?? "") < (config?.ack_wait ?? 0) / 1e6;
  return isRecent ? waiting : Math.max(waiting, Math.min(taken, 1));
}

const from = ["auth", "metadata"] as const;

export const natsJetStream = defineHttpScaler({
  type: "nats-jetstream",
  service: "the monitoring port of NATS",
  parameters: {
    natsServerMonitoringEndpoint: {
      schema: text(),
      from,
      doc: "The monitoring port, such as `nats.nats.svc:8222`.",
    },
    account: { schema: text().optional(), from, doc: "The account. It is `$G` on a server that has none." },
    accountID: {
      schema: text().optional(),
      from,
      doc: "The account's id, which is used in place of `account`.",
    },
    stream: { schema: text(), doc: "The stream." },
    consumer: { schema: text(), doc: "The consumer." },
    lagThreshold: { schema: integer().default(10), role: "target", doc: "Messages per replica." },
    activationLagThreshold: {
      schema: integer().default(0),
      role: "activation",
      doc: "Active above this count.",
    },
    useHttps: { schema: flag().default(false), doc: "The monitoring port speaks HTTPS." },
  },
  metricName: ({ stream }) => stream && `nats-jetstream-${stream}`,
  workInProgress: (_values, { wantsWorkInProgress }) => (wantsWorkInProgress ? "included" : "omitted"),
  countsFinished: () => true,
  differences: [
    { text: "a consumer or stream that has been deleted is an error, where KEDA may repeat its last count" },
    { text: "a server that is down does not end the search for the leader, as it does in KEDA" },
  ],
  examples: ({ port }) => [
    {
      metadata: {
        natsServerMonitoringEndpoint: `127.0.0.1:${port}`,
        account: "$G",
        stream: "s",
        consumer: "c",
      },
    },
  ],

  prepare({ natsServerMonitoringEndpoint: endpoint, useHttps, stream, consumer, ...values }, trigger) {
    const account = values.accountID ?? values.account;
    if (account === undefined) throw missingParameter(["account", "accountID"], "set account or accountID");
    // A login is refused too, since it would be sent to the servers that an answer names.
    if (!parseAddress(endpoint) && !parseAddress(`${endpoint}:80`)) {
      throw invalidParameter(
        "natsServerMonitoringEndpoint",
        "natsServerMonitoringEndpoint must be host:port",
        "for HTTPS, set useHttps",
      );
    }
    return {
      server: { url: `${useHttps ? "https" : "http"}://${endpoint}` },
      query: { account, stream, consumer, omitsTaken: !trigger.wantsWorkInProgress },
    };
  },

  async read(api, query, context) {
    const consumer = await findConsumer(api, query, context);
    const { num_pending: waiting, num_ack_pending: taken, delivered } = consumer;
    const value = query.omitsTaken ? waitingIn(consumer, context.now()) : waiting + taken;
    return { samples: [{ value, completed: delivered && Math.max(delivered.consumer_seq - taken, 0) }] };
  },
});
