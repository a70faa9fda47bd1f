// One command of a text protocol, so there is no library: those for Node open their own sockets and bound nothing.
import { strategyDifference } from "./contract/cautions.js";
import { parseDuration } from "./contract/values.js";
import {
  type Address,
  BoundedSocket,
  type ConnectContext,
  connectionError,
  decimal,
  defineScaler,
  flag,
  formatAddress,
  type Line,
  MetricError,
  misconfigured,
  parseAddress,
  parsed,
  Redialer,
  toMetricValue,
} from "./kit/index.js";

/** A tube's statistics take about 400 bytes, and many reads' may arrive together. */
const MOST_BYTES = 256 * 1024;
const TUBE = /^(?!-)[\w+/;.$()-]{1,200}$/;

/** Resolves with the tube's statistics as YAML, or `undefined` if there is no such tube. */
type AskStats = (tube: string) => Promise<string | undefined>;

async function dial(server: Address, { lookup }: ConnectContext, { signal, lost }: Line): Promise<AskStats> {
  const address = formatAddress(server);
  const foreign = `${address} does not speak beanstalkd's protocol; check server`;
  const socket = new BoundedSocket(foreign, MOST_BYTES);
  await socket.open(server, { lookup, signal }).catch((error: unknown) => {
    throw connectionError(address, "beanstalkd", error);
  });
  // Answers come in the order of the commands.
  const waiting: ((stats: string | undefined) => void)[] = [];
  let received = "";
  socket.on("error", (error) => lost(connectionError(address, "beanstalkd", error)));
  socket.on("data", (chunk: Buffer) => {
    received += chunk.toString("latin1");
    for (let from; (from = received.indexOf("\r\n") + 2) > 1;) {
      const line = received.slice(0, from - 2);
      if (/^(OUT_OF_MEMORY|INTERNAL_ERROR)$/.test(line))
        throw new MetricError("UNAVAILABLE", `${address} answered ${line}; see beanstalkd's log`);
      if (waiting.length === 0 || !/^(NOT_FOUND|OK \d+)$/.test(line)) throw misconfigured(foreign);
      const end = line === "NOT_FOUND" ? from : from + Number(line.slice(3)) + 2;
      if (received.length < end) return;
      waiting.shift()?.(line === "NOT_FOUND" ? undefined : received.slice(from, end));
      received = received.slice(end);
      socket.expectAnswer();
    }
  });
  return (tube) =>
    new Promise((resolve) => {
      waiting.push(resolve);
      socket.write(`stats-tube ${tube}\r\n`);
    });
}

export const beanstalkd = defineScaler({
  type: "beanstalkd",
  parameters: {
    server: {
      schema: parsed("host or host:port", (text) => parseAddress(text) ?? parseAddress(`${text}:11300`)),
      doc: "The server. Its port is 11300 unless given.",
    },
    tube: {
      schema: parsed("a tube's name", (name) => TUBE.exec(name)?.[0]),
      doc: "The tube, with up to 200 letters, digits and `-+/;.$_()`.",
    },
    value: { schema: decimal().optional(), role: "target", doc: "The target number of jobs per replica." },
    activationValue: {
      schema: decimal().default(0),
      role: "activation",
      doc: "Active above this many jobs.",
    },
    includeDelayed: { schema: flag().default(false), doc: "Count jobs whose delay has not passed." },
    // KEDA's page gives seconds, and its example of "30" would otherwise leave a read 30 ms.
    timeout: {
      schema: parsed("seconds, or a duration such as 500ms", (text) =>
        parseDuration(text.replace(/^\d+$/, "$&s")),
      ).optional(),
      doc: "How long a read may take: 3s unless set, and never more than 50s.",
    },
  },
  workInProgress: (_values, { wantsWorkInProgress }) => (wantsWorkInProgress ? "included" : "omitted"),
  countsFinished: () => true,
  // KEDA escapes it as for a URL's query.
  metricName: ({ tube }) =>
    tube &&
    `beanstalkd-${tube.replace(/[+/;$()]/g, (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`)}`,
  differences: [
    { text: "timeout covers the whole read, where in KEDA it covers connecting alone" },
    strategyDifference(),
  ],
  examples: ({ port }) => [{ metadata: { server: `127.0.0.1:${port}`, tube: "mail" } }],

  prepare({ server, tube, includeDelayed, timeout }, trigger) {
    trigger.requireHost(server.host);
    const states = ["ready"];
    if (trigger.wantsWorkInProgress) states.push("reserved");
    if (includeDelayed) states.push("delayed");
    return { endpoint: server, query: { tube, states }, timeoutMs: timeout };
  },

  connect: (server, context) => new Redialer({ dial: (line) => dial(server, context, line) }),

  async read(line, { tube, states }, { signal }) {
    const stats = await line.use(signal, (askStats) => askStats(tube));
    // The server drops a tube that has no job and no client, so this is what idle looks like.
    if (stats === undefined) return { samples: [{ value: 0, completed: 0 }], noData: true };
    const count = (name: string): number =>
      toMetricValue(new RegExp(`^${name}: (\\d+)$`, "m").exec(stats)?.[1], `beanstalkd's ${name}`);
    const value = states.reduce((sum, state) => sum + count(`current-jobs-${state}`), 0);
    return { samples: [{ value, completed: count("cmd-delete") }] };
  },

  close: (line) => line.close(),
});
