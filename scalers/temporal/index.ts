import { splitList } from "../contract/values.js";
import {
  brokerTlsParameters,
  chooseTls,
  conflictingParameters,
  type Declaration,
  defineScaler,
  flag,
  integer,
  invalidParameter,
  missingParameter,
  parseAddress,
  parsed,
  text,
  type TextSchema,
  type TriggerContext,
  type Values,
} from "../kit/index.js";
import { timeoutParameterFor } from "../kit/timeout.js";
import type { Queue, QueueType } from "./client.js";

// Counting workflows is a search, and Temporal Cloud may be far away.
const DEFAULT_TIMEOUT_MS = 10_000;
const QUEUE_TYPES: QueueType[] = ["workflow", "activity", "nexus"];
const { ca, cert, key, keyPassword, unsafeSsl } = brokerTlsParameters;
const from = ["metadata", "env"] as const;

/** It is sent in a header, and the gRPC library would quote a value that it refuses. */
const printable = (): TextSchema<string> =>
  parsed("printable ASCII text", (value) => (/^[ -~]+$/.test(value) ? value : undefined));

const parameters = {
  endpoint: {
    schema: parsed("host:port", (value) => parseAddress(value.replace(/^dns:\/\/\//, ""))),
    from,
    doc: "The frontend's gRPC address.",
  },
  namespace: { schema: printable().default("default"), from, doc: "The Temporal namespace." },
  taskQueue: { schema: text(), from, doc: "The task queue." },
  targetQueueSize: { schema: integer().default(5), role: "target", doc: "Waiting tasks per replica." },
  activationTargetQueueSize: {
    schema: integer().default(0),
    role: "activation",
    doc: "Active above this count.",
  },
  queueTypes: {
    schema: parsed(`a list of ${QUEUE_TYPES.join(", ")}`, (value) => {
      const names = new Set(splitList(value));
      const known = QUEUE_TYPES.filter((type) => names.has(type));
      return known.length === names.size && known.length > 0 ? known : undefined;
    }).default(QUEUE_TYPES),
    doc: "The types of task to count.",
  },
  workerDeploymentName: {
    schema: text().optional(),
    from,
    doc: "Count one version of this Worker Deployment.",
  },
  workerDeploymentBuildId: { schema: text().optional(), from, doc: "That version's build id." },
  buildId: { schema: text().optional(), from, doc: "Count this build, under the older versioning by rules." },
  selectAllActive: { schema: flag().default(false), doc: "Under that versioning, count every active build." },
  selectUnversioned: {
    schema: flag().default(false),
    doc: "Under that versioning, count tasks with no build.",
  },
  includeRunningWorkflowCount: {
    schema: flag().optional(),
    doc: "Stay active while workflows run. Unset, that and a task taken in the last 30 s both count.",
  },
  workflowTaskQueueForCount: {
    schema: text().optional(),
    from,
    doc: "The task queue whose running workflows count, if it is not `taskQueue`.",
  },
  enableTLS: {
    schema: flag().optional(),
    doc: "Use TLS. Unset, `apiKey`, `ca` or `cert` turns it on. `false` sends `apiKey` in clear text.",
  },
  apiKey: {
    schema: printable().optional(),
    from: ["auth", "env"],
    secret: true,
    doc: "An API key. It turns TLS on.",
  },
  cert: { ...cert, doc: "A PEM client certificate. It turns TLS on." },
  key,
  keyPassword,
  ca: { ...ca, doc: `${ca.doc} It turns TLS on.` },
  tlsServerName: { schema: text().optional(), doc: "The name to expect in the server's certificate." },
  unsafeSsl,
  minConnectTimeout: { schema: integer().optional(), doc: "Has no effect: `timeout` covers connecting." },
  timeout: timeoutParameterFor(DEFAULT_TIMEOUT_MS),
} as const satisfies Declaration;

function versionOf(values: Values<typeof parameters>): Pick<Queue, "deploymentVersion" | "versions"> {
  const { workerDeploymentName: deploymentName, workerDeploymentBuildId, buildId } = values;
  const { selectAllActive: allActive, selectUnversioned: unversioned } = values;
  const byRules = buildId !== undefined || allActive || unversioned;
  // To Temporal, the empty build id means the tasks with no build. KEDA sends it when buildId is not set.
  if (deploymentName === undefined && workerDeploymentBuildId === undefined)
    return byRules ? { versions: { buildIds: [buildId ?? ""], allActive, unversioned } } : {};
  if (deploymentName === undefined || workerDeploymentBuildId === undefined) {
    throw missingParameter(
      ["workerDeploymentName", "workerDeploymentBuildId"],
      "workerDeploymentName and workerDeploymentBuildId must be set together",
    );
  }
  if (byRules) {
    throw conflictingParameters(
      ["workerDeploymentName", "buildId", "selectAllActive", "selectUnversioned"],
      "buildId, selectAllActive and selectUnversioned do not apply to a Worker Deployment",
    );
  }
  return { deploymentVersion: { deploymentName, buildId: workerDeploymentBuildId } };
}

/** How to tell that workers are busy although nothing waits. */
interface BusyCheck {
  taskQueue: string;
  activation: number;
  /** The manifest asks for KEDA's rule: any running workflow, and nothing else. */
  isWritten: boolean;
}

function busyCheckOf(values: Values<typeof parameters>, trigger: TriggerContext): BusyCheck | undefined {
  const { includeRunningWorkflowCount: written, workflowTaskQueueForCount: other } = values;
  if (written === false && other !== undefined) {
    throw conflictingParameters(
      ["workflowTaskQueueForCount", "includeRunningWorkflowCount"],
      "workflowTaskQueueForCount has no effect while includeRunningWorkflowCount is false",
    );
  }
  if (trigger.series === "many" || !(written ?? trigger.wantsWorkInProgress)) return undefined;
  // A visibility query has no parameters, and Temporal matches nothing with an escaped character.
  const names = [
    other ? "workflowTaskQueueForCount" : "taskQueue",
    "workerDeploymentName",
    "workerDeploymentBuildId",
  ] as const;
  const odd = names.find((name) => /['"\\\p{Cc}]/u.test(values[name] ?? ""));
  if (odd) {
    throw invalidParameter(
      odd,
      `${odd} holds a quote, a backslash or a control character, so running workflows cannot be counted`,
      'set includeRunningWorkflowCount: "false"',
    );
  }
  return {
    taskQueue: other ?? values.taskQueue,
    activation: values.activationTargetQueueSize,
    isWritten: written === true,
  };
}

export const temporal = defineScaler({
  type: "temporal",
  // Temporal Cloud rations each namespace's calls, and workers need them too.
  minIntervalMs: 5_000,
  defaultTimeoutMs: DEFAULT_TIMEOUT_MS,
  parameters,
  metricName({ namespace, taskQueue, workerDeploymentName, workerDeploymentBuildId }) {
    const version = workerDeploymentName === undefined ? [] : [workerDeploymentName, workerDeploymentBuildId];
    const parts = ["temporal", namespace, taskQueue, ...version];
    return parts.includes(undefined) ? undefined : parts.join("-");
  },
  workInProgress: () => "omitted",
  differences: [
    {
      text: "a read fails after 10 s, where KEDA waits without limit",
      remedy: "set timeout for a slow server",
    },
    {
      text: "running workflows and recent tasks keep the workload from going to zero, where KEDA stops busy workers",
      remedy: 'for that, set includeRunningWorkflowCount: "false"',
      parameter: "includeRunningWorkflowCount",
      when: ({ has }) => !has("includeRunningWorkflowCount"),
    },
    { text: "a count of running workflows that fails is an error, where KEDA takes it for none" },
    {
      text: "enableTLS true turns TLS on by itself, where KEDA also needs apiKey or cert",
      parameter: "enableTLS",
      when: ({ values, has }) => values.enableTLS && !has("apiKey") && !has("cert"),
    },
    { text: "an answer without a backlog, as from an old server, is an error, where KEDA reads 0" },
    { text: "a task queue that the deployment's version has never polled is an error, where KEDA reads 0" },
    { text: "an unknown name in queueTypes is refused" },
    {
      text: "ca turns TLS on and is trusted, where KEDA uses it only with cert",
      when: ({ has }) => has("ca") && !has("cert"),
    },
  ],
  examples: ({ port, secret }) =>
    [{}, { apiKey: secret }].map((auth) => ({
      metadata: { endpoint: `127.0.0.1:${port}`, taskQueue: "orders" },
      auth: auth as Record<string, string>,
    })),

  prepare(values, trigger) {
    const { endpoint, apiKey, namespace, taskQueue, queueTypes: types, tlsServerName: serverName } = values;
    trigger.requireHost(endpoint.host);
    const tls = chooseTls(values, {
      parameter: "enableTLS",
      on: values.enableTLS ?? (apiKey === undefined ? undefined : true),
    });
    const queue: Queue = { namespace, taskQueue, types, ...versionOf(values) };
    return {
      endpoint: { server: { ...endpoint, tls, serverName }, apiKey },
      query: { queue, series: trigger.series, busyCheck: busyCheckOf(values, trigger) },
      timeoutMs: values.timeout,
    };
  },

  async connect(endpoint, { lookup }) {
    const { TemporalClient } = await import("./client.js");
    return new TemporalClient(endpoint, lookup);
  },

  async read(client, { queue, series, busyCheck }, { signal, account, timeoutMs }) {
    const call = { signal, account, deadline: Date.now() + timeoutMs };
    const { backlogs, isDispatching, isDraining } = await client.stateOf(queue, call);
    if (series === "many") return { samples: backlogs.map(([type, value]) => ({ value, labels: { type } })) };
    const value = backlogs.reduce((sum, [, value]) => sum + value, 0);
    if (!busyCheck || value > busyCheck.activation) return { samples: [{ value }] };

    const { taskQueue, isWritten } = busyCheck;
    const isBusy =
      isDraining ||
      (isDispatching && !isWritten) ||
      // A workflow whose task is still in the backlog also counts as running, and that must not undo the activation.
      (await client.runningWorkflows(queue, taskQueue, call)) > (isWritten ? 0 : value);
    return { samples: [{ value, activity: isBusy ? Infinity : value }] };
  },

  close: (client) => client.close(),
});
