import { onlyAzureIdentityOf } from "./kit/azure/identity.js";
import {
  basicAuthorization,
  countInTime,
  defineHttpScaler,
  flag,
  type HttpApi,
  httpUrl,
  integer,
  invalidParameter,
  list,
  listOf,
  MetricError,
  misconfigured,
  missingParameter,
  SLOW_API_TIMEOUT_MS,
  text,
  urlPath,
  type Values,
  z,
} from "./kit/index.js";

/** Azure DevOps as a resource in Microsoft Entra ID. */
const SCOPE = "499b84ac-1321-427f-aa17-267ca6975798/.default";

const SOME_JOBS = 1_000;

const CHECK_LOGIN = "check that the credentials have not expired and may read agent pools";
// A refused login may get a sign-in page, or a redirect to one.
const remedies = {
  203: CHECK_LOGIN,
  302: CHECK_LOGIN,
  401: CHECK_LOGIN,
  404: "check organizationURL and the pool",
};

const parameters = {
  organizationURL: {
    schema: httpUrl(),
    from: ["env", "auth", "metadata"],
    doc: "Such as `https://dev.azure.com/contoso`.",
  },
  personalAccessToken: {
    schema: text().optional(),
    from: ["auth", "env"],
    secret: true,
    doc: "With the scope Agent Pools (Read). It wins over podIdentity.",
  },
  poolName: { schema: text().optional(), doc: "The agent pool. It wins over `poolID`." },
  poolID: { schema: integer().optional(), doc: "The pool's ID in the organization, not in a project." },
  targetPipelinesQueueLength: {
    schema: integer().default(1),
    role: "target",
    doc: "Jobs per agent.",
  },
  activationTargetPipelinesQueueLength: {
    schema: integer().default(0),
    role: "activation",
    doc: "Active above this count.",
  },
  scaleOnInFlight: {
    schema: flag().optional(),
    doc: "Count the jobs that agents are running. Unset, it is true except under a ScaledJob's `accurate` or `eager`.",
  },
  parent: {
    schema: text().optional(),
    doc: "Count the jobs that this agent could run. It wins over `demands`.",
  },
  demands: { schema: list().optional(), doc: "Count the jobs that demand nothing beyond these." },
  requireAllDemands: { schema: flag().default(false), doc: "A job must demand exactly `demands`." },
  requireAllDemandsAndIgnoreOthers: {
    schema: flag().default(false),
    doc: "A job must demand all of `demands`, and may demand more.",
  },
  caseInsensitiveDemandsProcessing: { schema: flag().default(false), doc: "Compare demands in any case." },
  jobsToFetch: { schema: integer().optional(), doc: "No effect: every unfinished job is read." },
  fetchUnfinishedJobsOnly: { schema: flag().optional(), doc: "No effect: finished jobs are never read." },
} as const;

const pool = z.object({ id: z.number() });
const pools = z.object({ value: listOf(pool) });
const jobRequest = z.object({
  requestId: z.number(),
  result: z.string().nullish(),
  receiveTime: z.string().nullish(),
  demands: listOf(z.string()).nullish(),
  matchesAllAgentsInPool: z.boolean().nullish(),
  matchedAgents: listOf(z.object({ name: z.string() })).nullish(),
});
const jobRequests = z.object({ count: z.number(), value: listOf(jobRequest) });

type JobRequest = z.output<typeof jobRequest>;
type Query = Omit<Values<typeof parameters>, "organizationURL" | "personalAccessToken">;

async function findPool(api: HttpApi, { poolName, poolID = 0 }: Query): Promise<number> {
  const path = "/_apis/distributedtask/pools";
  if (poolName === undefined) return (await api.json(pool, { path: `${path}/${poolID}`, remedies })).id;
  const { value } = await api.json(pools, { path, search: { poolName }, remedies });
  if (value[0] && value.length === 1) return value[0].id;
  throw misconfigured(`${value.length} agent pools are named ${JSON.stringify(poolName)}; check poolName`);
}

/** Yields the jobs of each page that no page before it had. */
async function* unfinishedJobs(api: HttpApi, poolId: number): AsyncIterable<JobRequest[]> {
  const path = urlPath`/_apis/distributedtask/pools/${poolId}/jobrequests`;
  // With $top in place of this, finished jobs crowd out waiting ones and matchedAgents is left out.
  const request = { path, search: { completedRequestCount: 0 }, remedies };
  const seen = new Set<number>();
  const isNew = ({ requestId }: JobRequest): boolean => seen.size < seen.add(requestId).size;
  try {
    for await (const { count, value } of api.pages(jobRequests, request, {
      // The empty page at the end may still have a token.
      next: (page, { "x-ms-continuationtoken": continuationToken }) =>
        continuationToken && page.value.length > 0 ? { search: { continuationToken } } : undefined,
    })) {
      if (value.length < count)
        throw new MetricError("UNAVAILABLE", `Azure DevOps listed only ${value.length} of ${count} jobs`);
      yield value.filter(isNew);
    }
  } catch (error) {
    // A few thousand jobs are too many for one answer. Some of them still give a lower bound.
    if (error instanceof MetricError && error.code === "RESOURCE_EXHAUSTED" && seen.size === 0)
      yield (await api.json(jobRequests, { path, search: { $top: SOME_JOBS }, remedies })).value;
    throw error;
  }
}

// .NET writes a time that is not set as the year 1.
const isWaiting = ({ receiveTime }: JobRequest): boolean => !receiveTime || receiveTime.startsWith("0001-");

function isForTheseAgents(job: JobRequest, query: Query): boolean {
  if (query.parent !== undefined) {
    // A job that every agent can run lists none of them.
    return Boolean(
      job.matchesAllAgentsInPool || job.matchedAgents?.some(({ name }) => name === query.parent),
    );
  }
  if (query.demands === undefined) return true;
  // Azure DevOps adds a demand on Agent.Version to every job.
  const comparable = (demands: string[]): string[] =>
    demands
      .filter((demand) => !demand.startsWith("Agent.Version"))
      .map((demand) => (query.caseInsensitiveDemandsProcessing ? demand.toLowerCase() : demand));
  const [offered, demanded] = [comparable(query.demands), comparable(job.demands ?? [])];
  const isSatisfied = demanded.every((demand) => offered.includes(demand));
  const demandsAll = offered.every((demand) => demanded.includes(demand));
  if (query.requireAllDemands) return isSatisfied && demandsAll;
  return query.requireAllDemandsAndIgnoreOthers ? demandsAll : isSatisfied;
}

export const azurePipelines = defineHttpScaler({
  type: "azure-pipelines",
  service: "Azure DevOps",
  parameters,
  minIntervalMs: 5_000,
  // The metric is named after the pool's ID, which only Azure DevOps knows when the trigger has poolName.
  backendNamesMetrics: true,
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  workInProgress: ({ scaleOnInFlight }, trigger) =>
    (scaleOnInFlight ?? trigger.wantsWorkInProgress) ? "included" : "omitted",
  cautions: [
    {
      text: "demands is not used beside parent",
      parameter: "demands",
      ignored: true,
      when: ({ has }) => has("parent") && has("demands"),
    },
  ],
  differences: [
    {
      text: "running jobs count unless the strategy is accurate or eager, where KEDA 2.20 reads busy agents as idle",
      parameter: "scaleOnInFlight",
      when: ({ has, wantsWorkInProgress = true }) => wantsWorkInProgress && !has("scaleOnInFlight"),
    },
    {
      text: "a job that every agent can run counts for parent, where KEDA leaves it out",
      parameter: "parent",
      when: ({ has }) => has("parent"),
    },
    {
      text: "every unfinished job is read, where KEDA stops at jobsToFetch",
      parameter: "jobsToFetch",
      when: ({ has }) => has("jobsToFetch"),
    },
    {
      text: "spaces around a comma in demands are dropped, where in KEDA they keep the demand from matching",
      parameter: "demands",
      when: ({ metadata }) => /\s,|,\s/.test(metadata.demands ?? ""),
    },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { organizationURL: `http://127.0.0.1:${port}/contoso`, poolName: "linux" },
      auth: { personalAccessToken: secret },
    },
  ],

  prepare({ organizationURL: url, personalAccessToken, ...values }, trigger) {
    const query = { ...values, scaleOnInFlight: values.scaleOnInFlight ?? trigger.wantsWorkInProgress };
    if (query.poolName === undefined && !query.poolID)
      throw missingParameter(["poolName", "poolID"], "set poolName or poolID");
    if (query.targetPipelinesQueueLength < 1)
      throw invalidParameter("targetPipelinesQueueLength", "targetPipelinesQueueLength must be at least 1");
    const server = { url, headers: { accept: "application/json" }, rationed: true };
    if (personalAccessToken !== undefined) {
      const authorization = basicAuthorization(`:${personalAccessToken}`);
      return { server: { ...server, headers: { ...server.headers, authorization } }, query };
    }
    const identity = onlyAzureIdentityOf(trigger);
    if (identity) return { server: { ...server, signing: { azure: { identity, scope: SCOPE } } }, query };
    throw missingParameter("personalAccessToken", "set personalAccessToken, or podIdentity azure-workload");
  },

  async read(api, query: Query, context) {
    const known = context.remember("pool", (): { id?: number } => ({}));
    const id = (known.id ??= await findPool(api, query));
    const counts = (job: JobRequest): boolean =>
      !job.result && (query.scaleOnInFlight || isWaiting(job)) && isForTheseAgents(job, query);
    const { samples, ...rest } = await countInTime(context, async (reader, add) => {
      for await (const jobs of unfinishedJobs(api.within(reader), id)) add(jobs.filter(counts).length);
    }).catch((error: unknown) => {
      // A pool that was deleted and made again has a new ID.
      if (error instanceof MetricError && error.code === "FAILED_PRECONDITION") known.id = undefined;
      throw error;
    });
    const metric = { name: `azure-pipelines-${id}`, target: query.targetPipelinesQueueLength };
    return { ...rest, samples: samples.map(({ value }) => ({ value, metric })) };
  },
});
