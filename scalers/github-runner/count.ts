// Counts the jobs of an owner's repositories. GitHub has no single call for that, and a large organization takes
// more calls than fit in one read, so each read goes on where the last one stopped.
import pLimit from "p-limit";
import { countInTime, type HttpApi, type Measurement, type ReadContext } from "../kit/index.js";
import { type Job, jobsOf, repositoriesOf, type Search, unfinishedRuns } from "./lists.js";

/** For runs, and as many for jobs. GitHub's secondary rate limits punish many requests at once. */
const CALLS_AT_ONCE = 4;
/** How long a repository that had no unfinished run counts as idle without being read again. */
const IDLE_FOR_MS = 5 * 60_000;

interface Visit {
  at: number;
  hadRuns: boolean;
}

/** Busy repositories come first, because only jobs seen in this read are counted. Then come those unread longest. */
function inTurn(names: string[], visits: Map<string, Visit>): string[] {
  const repos = new Set(names);
  for (const repo of visits.keys()) if (!repos.has(repo)) visits.delete(repo);
  const turnOf = (visit?: Visit): number => (visit?.hadRuns ? -1 : (visit?.at ?? 0));
  return [...repos].sort((a, b) => turnOf(visits.get(a)) - turnOf(visits.get(b)));
}

export async function countJobs(
  server: HttpApi,
  search: Search,
  counts: (job: Job) => boolean,
  context: ReadContext,
): Promise<Measurement> {
  const visits = context.remember("visits", () => new Map<string, Visit>());
  let inOrder: string[] = [];
  const counted = new Set<string>();
  const [runCalls, jobCalls] = [pLimit(CALLS_AT_ONCE), pLimit(CALLS_AT_ONCE)];
  const { samples } = await countInTime(
    context,
    async (reader, add) => {
      const api = server.within(reader);
      inOrder = inTurn(search.repos ?? (await repositoriesOf(api, search)), visits);
      async function visit(repo: string): Promise<void> {
        const runs = await runCalls(() => unfinishedRuns(api, search, repo));
        visits.set(repo, { at: context.now(), hadRuns: runs.items.length > 0 || runs.isShort });
        add(0);
        const areShort = await jobCalls.map(runs.items, async (path) => {
          const jobs = await jobsOf(api, search, path);
          add(jobs.items.filter(counts).length);
          return jobs.isShort;
        });
        if (!runs.isShort && !areShort.includes(true)) counted.add(repo);
      }
      try {
        await Promise.all(inOrder.map(visit));
      } finally {
        // After a failure, more calls would only use up the rate limit.
        for (const calls of [runCalls, jobCalls]) calls.clearQueue();
      }
    },
    { mayUseUpRateLimit: true },
  );

  const isIdle = (visit?: Visit): boolean =>
    !!visit && !visit.hadRuns && context.now() - visit.at < IDLE_FOR_MS;
  const isWhole = inOrder.every((repo) => counted.has(repo) || isIdle(visits.get(repo)));
  return isWhole ? { samples } : { samples, lowerBound: true };
}
