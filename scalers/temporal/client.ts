// The calls of Temporal's WorkflowService that give a backlog, and tell whether workers are busy. Loaded on first use, as it imports the gRPC library.
import type { LookupFunction } from "node:net";
import { misconfigured, type Reader } from "../contract/index.js";
import { type GrpcCall, GrpcClient, type GrpcServer } from "../kit/net/grpc.js";
import { type Fields, grpcMethod } from "../kit/net/protobuf.js";
import { isRefusal } from "../kit/net/redialer.js";

const TYPE_NUMBERS = { workflow: 1, activity: 2, nexus: 3 };
export type QueueType = keyof typeof TYPE_NUMBERS;

export interface Endpoint {
  server: GrpcServer;
  apiKey?: string;
}

export interface Queue {
  namespace: string;
  taskQueue: string;
  types: QueueType[];
  deploymentVersion?: { deploymentName: string; buildId: string };
  /** For the older versioning by build id. */
  versions?: { buildIds: string[]; unversioned: boolean; allActive: boolean };
}

interface WithStats {
  stats: { backlog: number; dispatchRate: number } | null;
}
/** The stats of one type of task, in one version. */
type Part = WithStats & { type: number };

export interface QueueState {
  /** The backlog of each of the queue's types. */
  backlogs: [QueueType, number][];
  /** Workers have taken a task in about the last 30 s. */
  isDispatching: boolean;
  /** The version has been replaced, and workflows that are pinned to it still run. */
  isDraining: boolean;
}

const SERVICE = "/temporal.api.workflowservice.v1.WorkflowService";
const NORMAL_QUEUE = 1;
const ENHANCED_MODE = 1;
const DRAINING = 4;
const STATS: Fields = { backlog: [1, "int64"], dispatchRate: [4, "float"] };

const describeTaskQueue = grpcMethod<
  object,
  WithStats & { versions: { info: { types: { type: number; info: WithStats | null }[] } | null }[] }
>(
  `${SERVICE}/DescribeTaskQueue`,
  {
    namespace: [1, "string"],
    taskQueue: [2, { name: [1, "string"], kind: [2, "int32"] }],
    type: [3, "int32"],
    mode: [5, "int32"],
    versions: [6, { buildIds: [1, "string", "repeated"], unversioned: [2, "bool"], allActive: [3, "bool"] }],
    types: [7, "int32", "repeated"],
    reportStats: [8, "bool"],
  },
  {
    versions: [
      3,
      { info: [2, { types: [1, { type: [1, "int32"], info: [2, { stats: [2, STATS] }] }, "repeated"] }] },
      "repeated",
    ],
    stats: [5, STATS],
  },
);

const describeVersion = grpcMethod<
  object,
  { version: { status: number } | null; queues: (Part & { name: string })[] }
>(
  `${SERVICE}/DescribeWorkerDeploymentVersion`,
  {
    namespace: [1, "string"],
    deploymentVersion: [3, { buildId: [1, "string"], deploymentName: [2, "string"] }],
    reportStats: [4, "bool"],
  },
  {
    version: [1, { status: [14, "int32"] }],
    queues: [2, { name: [1, "string"], type: [2, "int32"], stats: [3, STATS] }, "repeated"],
  },
);

const countWorkflows = grpcMethod<{ namespace: string; query: string }, { count: number }>(
  `${SERVICE}/CountWorkflowExecutions`,
  { namespace: [1, "string"], query: [2, "string"] },
  { count: [1, "int64"] },
);

export class TemporalClient {
  readonly #grpc: GrpcClient;

  constructor(
    private readonly endpoint: Endpoint,
    lookup: LookupFunction,
  ) {
    this.#grpc = new GrpcClient(endpoint.server, "Temporal", lookup, "enableTLS");
  }

  async stateOf(queue: Queue, context: Reader & { deadline: number }): Promise<QueueState> {
    const { parts, isDraining = false } = await this.#describe(
      queue,
      this.#callFor(queue, context, {
        NOT_FOUND: `check namespace${queue.deploymentVersion ? ", and that a worker of this version has run" : ""}`,
        UNAUTHENTICATED: "check apiKey",
        PERMISSION_DENIED: "check that the credentials may read the namespace",
      }),
    );
    if (parts.length === 0 || parts.some(({ stats }) => stats === null))
      throw misconfigured(
        `${this.#grpc.address} reports no backlog for this task queue; it may need an upgrade`,
      );
    const backlogs = queue.types.map((name): [QueueType, number] => [
      name,
      parts.reduce(
        (sum, { type, stats }) => sum + (type === TYPE_NUMBERS[name] ? (stats?.backlog ?? 0) : 0),
        0,
      ),
    ]);
    return {
      backlogs,
      isDraining,
      isDispatching: parts.some(({ stats }) => stats !== null && stats.dispatchRate > 0),
    };
  }

  /** The workflows on `taskQueue` that run, or sleep, on the queue's version. No name may hold a quote or a backslash. */
  async runningWorkflows(
    queue: Queue,
    taskQueue: string,
    context: Reader & { deadline: number },
  ): Promise<number> {
    const { namespace, deploymentVersion: version, versions } = queue;
    const remedy = 'let the credentials count workflows, or set includeRunningWorkflowCount: "false"';
    const call = this.#callFor(queue, context, {
      PERMISSION_DENIED: remedy,
      INVALID_ARGUMENT: remedy,
      UNIMPLEMENTED: remedy,
    });
    const count = async (...more: string[]): Promise<number> => {
      const query = ["ExecutionStatus = 'Running'", `TaskQueue = '${taskQueue}'`, ...more].join(" AND ");
      return (await this.#grpc.call(countWorkflows, { namespace, query }, call)).count;
    };
    if (versions) return count();
    const scope = version ? `= '${version.deploymentName}:${version.buildId}'` : "is null";
    // A server from before Worker Deployments refuses the attribute, and has only workflows without one.
    return count(`TemporalWorkerDeploymentVersion ${scope}`).catch((error: Error) =>
      !version && isRefusal(error) ? count() : Promise.reject(error),
    );
  }

  close(): Promise<void> {
    return this.#grpc.close();
  }

  #callFor(
    { namespace }: Queue,
    { signal, account, deadline }: Reader & { deadline: number },
    remedies: GrpcCall["remedies"],
  ): GrpcCall {
    const { apiKey } = this.endpoint;
    return {
      signal,
      account,
      deadline,
      headers: { "temporal-namespace": namespace, ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
      remedies: {
        RESOURCE_EXHAUSTED: "the namespace's rate limit is used up, so poll less often",
        ...remedies,
      },
    };
  }

  async #describe(queue: Queue, call: GrpcCall): Promise<{ parts: Part[]; isDraining?: boolean }> {
    const { namespace, deploymentVersion, versions } = queue;
    const types = queue.types.map((name) => TYPE_NUMBERS[name]);
    const request = {
      namespace,
      taskQueue: { name: queue.taskQueue, kind: NORMAL_QUEUE },
      reportStats: true,
    };
    if (deploymentVersion) {
      const { queues, version } = await this.#grpc.call(
        describeVersion,
        { ...request, deploymentVersion },
        call,
      );
      const parts = queues.filter(({ name, type }) => name === queue.taskQueue && types.includes(type));
      if (parts.length > 0) return { parts, isDraining: version?.status === DRAINING };
      throw misconfigured(
        `no worker of this version has polled ${queue.taskQueue}; check taskQueue and queueTypes`,
      );
    }
    if (versions) {
      const reply = await this.#grpc.call(
        describeTaskQueue,
        { ...request, mode: ENHANCED_MODE, versions, types },
        call,
      );
      const found = reply.versions.flatMap(({ info }) => info?.types ?? []);
      return { parts: found.map(({ type, info }) => ({ type, stats: info?.stats ?? null })) };
    }
    const parts = await Promise.all(
      types.map(async (type) => {
        const { stats } = await this.#grpc.call(describeTaskQueue, { ...request, type }, call);
        return { type, stats };
      }),
    );
    return { parts };
  }
}
