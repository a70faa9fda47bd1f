import {
  activation,
  aggregate,
  brokerTls,
  brokerTlsParameters,
  defineHttpScaler,
  type HttpApi,
  httpUrl,
  integer,
  list,
  listOf,
  MetricError,
  misconfigured,
  oneOf,
  target,
  text,
  toMetricValue,
  z,
} from "./kit/index.js";

const from = ["auth", "env", "metadata"] as const;
const { ca, cert, key, keyPassword, unsafeSsl } = brokerTlsParameters;
const queueNames = list().refine(({ length }) => length >= 1 && length <= 100, "must list 1 to 100 names");

const response = z.object({ completionCode: z.number(), reasonCode: z.number() });
const answer = z.object({
  overallCompletionCode: z.number(),
  overallReasonCode: z.number(),
  commandResponse: listOf(response.extend({ parameters: z.looseObject({}).optional() })),
});

const REMEDIES: Record<number, string> = {
  2035: "the user may not display it; grant +dsp on the queue",
  2085: "there is no such local queue; check queueName, whose case matters",
};

/** One attribute of each queue that the name matches. A command that fails is still answered with 200. */
async function display(api: HttpApi, qualifier: string, name: string, attribute: string): Promise<unknown[]> {
  const { commandResponse, overallCompletionCode, overallReasonCode } = await api.json(answer, {
    json: { type: "runCommandJSON", command: "display", qualifier, name, responseParameters: [attribute] },
    // Any value will do.
    headers: { "ibm-mq-rest-csrf-token": "plimsoll" },
    remedies: {
      401: "check username and password",
      403: "give the user a role in the mqweb server that may run MQSC commands",
      404: "check the path in host, and the queue manager's name in it",
    },
  });
  const failed = commandResponse.find(({ completionCode }) => completionCode !== 0);
  // z/OS adds responses that describe no queue.
  const found = commandResponse.flatMap(({ parameters }) => parameters?.[attribute.toLowerCase()] ?? []);
  if (!failed && overallCompletionCode === 0 && found.length > 0) return found;
  const reason = failed?.reasonCode ?? overallReasonCode;
  const message = `IBM MQ gave no ${attribute} for ${name} (reason ${reason})`;
  const remedy = REMEDIES[reason];
  throw remedy ? misconfigured(`${message}: ${remedy}`) : new MetricError("UNAVAILABLE", message);
}

/** UNCOM is NO, YES, or the number of changes. Anything else must not read as idle. */
const changesIn = (uncom: unknown): number => (/^(no|0)$/i.test(String(uncom)) ? 0 : Number(uncom) || 1);

export const ibmmq = defineHttpScaler({
  type: "ibmmq",
  service: "IBM MQ's REST API",
  workInProgress: () => "omitted",
  defaultTarget: 20,
  defaultTimeoutMs: 10_000,
  parameters: {
    host: { schema: httpUrl(), doc: "The whole URL, which ends in `/admin/action/qmgr/NAME/mqsc`." },
    queueName: { schema: queueNames, aliases: ["queueNames"], doc: "Local queues. A name may end in `*`." },
    operation: { schema: oneOf(["max", "avg", "sum"]).default("max"), doc: "Combines the queues' depths." },
    queueDepth: target(integer(), "depth"),
    activationQueueDepth: activation(integer(), "depth"),
    username: { schema: text(), from, doc: "A user of the mqweb server." },
    password: { schema: text(), from, secret: true, doc: "That user's password." },
    ...{ ca, cert, key, keyPassword, unsafeSsl },
  },
  metricName: ({ queueName }) => queueName?.[0] && `ibmmq-${queueName[0]}`,
  differences: [
    { text: "an empty queue stays active while a consumer has not committed, where KEDA reads idle" },
    { text: "a name that ends in * stands for every queue that it matches, where KEDA reads only the first" },
    { text: "avg keeps its fraction, where KEDA rounds down and may read waiting messages as 0" },
    {
      text: "ca is used without cert too, where KEDA ignores it",
      when: ({ has }) => has("ca") && !has("cert"),
    },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { host: `http://127.0.0.1:${port}/ibmmq/rest/v2/admin/action/qmgr/QM1/mqsc`, queueName: "Q" },
      auth: { username: "app", password: secret },
    },
  ],

  prepare: ({ host, queueName, operation, username, password, ...tls }, { wantsWorkInProgress }) => ({
    server: { url: host, tls: brokerTls(tls) },
    login: { username, password },
    query: { names: [...new Set(queueName)], operation, wantsWorkInProgress },
  }),

  async read(api, { names, operation, wantsWorkInProgress }) {
    const ofAll = async (qualifier: string, attribute: string): Promise<unknown[]> =>
      (await Promise.all(names.map((name) => display(api, qualifier, name, attribute)))).flat();
    const depths = (await ofAll("qlocal", "CURDEPTH")).map((depth) => toMetricValue(depth, "CURDEPTH"));
    const [value, backlog] = [aggregate(operation, depths), aggregate("sum", depths)];
    if (backlog > 0 || !wantsWorkInProgress) return { samples: [{ value, backlog }] };
    // An uncommitted put is part of the depth. So on an empty queue, each change is a message that a consumer has.
    const activity = aggregate(operation, (await ofAll("qstatus", "UNCOM")).map(changesIn));
    return { samples: [{ value, backlog, activity }] };
  },
});
