// GitHub's lists of repositories, workflow runs and jobs.
import { nextLink } from "../kit/http/request.js";
import { type ApiRequest, type HttpApi, listOf, MetricError, urlPath, z } from "../kit/index.js";

const PAGE_SIZE = 100;
/** GitHub lists no more runs of one status than this. */
const MOST_RUNS = 1_000;
/**
 * A run is `waiting` or `pending` as soon as one of its jobs is, while others may be queued. In this order, a run
 * that moves on between two calls is seen twice and not missed.
 */
const UNFINISHED = ["waiting", "pending", "queued", "in_progress"];

export interface Search {
  owner: string;
  isUser: boolean;
  isApp: boolean;
  /** The default is all of the owner's. */
  repos?: string[];
  conditional: boolean;
}

interface Page<T> {
  items: T[];
  total?: number;
}

export interface List<T> {
  items: T[];
  /** GitHub says that there are more than it listed. */
  isShort: boolean;
}

const run = z.object({ id: z.number(), status: z.string().nullable() });
const job = run.extend({ labels: listOf(z.string()) });
export type Job = z.output<typeof job>;

const repos = listOf(
  z.object({
    id: z.number(),
    name: z.string(),
    archived: z.boolean().optional(),
    owner: z.object({ login: z.string() }).optional(),
  }),
);
const repoPage = repos
  .or(z.object({ repositories: repos }).transform((page) => page.repositories))
  .transform((items) => ({ items }));
const runPage = z
  .object({ total_count: z.number(), workflow_runs: listOf(run) })
  .transform((page) => ({ items: page.workflow_runs, total: page.total_count }));
const jobPage = z
  .object({ total_count: z.number(), jobs: listOf(job) })
  .transform((page) => ({ items: page.jobs, total: page.total_count }));

async function wholeList<T extends { id: number }>(
  api: HttpApi,
  schema: z.ZodType<Page<T>>,
  what: string,
  request: ApiRequest,
): Promise<List<T>> {
  const remedies = {
    403: `check that the credentials may read the ${what}`,
    404: `the ${what} were not found, so check owner, runnerScope, repos and what the credentials may see`,
  };
  const first = { ...request, search: { ...request.search, per_page: PAGE_SIZE }, remedies };
  const found = new Map<number, T>();
  for (let isRepeat = false; ; isRepeat = true) {
    const totals: number[] = [];
    for await (const { items, total = 0 } of api.pages(schema, first, {
      // A full page that has not changed may have gained a successor since its Link header was kept.
      next: (page, headers, pagesRead) =>
        page.items.length >= PAGE_SIZE || nextLink(page, headers)
          ? { search: { page: pagesRead + 1 } }
          : undefined,
    })) {
      for (const item of items) found.set(item.id, item);
      totals.push(total);
    }
    // Pages are cut by position, so an item that leaves the list meanwhile can push another out of sight.
    const hasChanged = new Set(totals).size > 1 && found.size < MOST_RUNS;
    if (!hasChanged || isRepeat)
      return { items: [...found.values()], isShort: found.size < Math.max(...totals) };
  }
}

const isRefusal = (error: unknown): boolean =>
  error instanceof MetricError && error.code === "FAILED_PRECONDITION";

/** What GitHub itself has listed may be gone by now, or be a repository without Actions. */
async function unlessGone<T>(api: HttpApi, path: string, list: Promise<List<T>>): Promise<List<T>> {
  try {
    return await list;
  } catch (error) {
    if (isRefusal(error) && (await api.send({ path, search: { per_page: 1 } })).status === 404)
      return { items: [], isShort: false };
    throw error;
  }
}

export async function repositoriesOf(
  api: HttpApi,
  { owner, isUser, isApp, conditional }: Search,
): Promise<string[]> {
  const listed = async (request: ApiRequest): Promise<z.output<typeof repos>> =>
    (await wholeList(api, repoPage, `repositories of ${owner}`, { ...request, conditional })).items;
  const found = await listed({ path: urlPath`/${isUser ? "users" : "orgs"}/${owner}/repos` });
  if (isUser) {
    // A user's list has only the public ones. The private ones are in the list of whoever logs in, if it has one.
    const own = isApp
      ? { path: "/installation/repositories" }
      : { path: "/user/repos", search: { affiliation: "owner,collaborator" } };
    const visible = await listed(own).catch((error: unknown) => {
      if (isRefusal(error)) return [];
      throw error;
    });
    found.push(...visible.filter((repo) => repo.owner?.login.toLowerCase() === owner.toLowerCase()));
  }
  return found.filter(({ archived }) => !archived).map(({ name }) => name);
}

/** Gives the path of each run. */
export async function unfinishedRuns(
  api: HttpApi,
  { owner, repos, conditional }: Search,
  repo: string,
): Promise<List<string>> {
  const path = urlPath`/repos/${owner}/${repo}/actions/runs`;
  async function listAll(): Promise<List<string>> {
    const paths = new Set<string>();
    let isShort = false;
    for (const status of UNFINISHED) {
      const runs = await wholeList(api, runPage, `workflow runs of ${owner}/${repo}`, {
        path,
        search: { status },
        conditional,
      });
      for (const { id } of runs.items) paths.add(`${path}/${id}`);
      isShort ||= runs.isShort;
    }
    return { items: [...paths], isShort };
  }
  // One that is named in `repos` must exist.
  return repos ? listAll() : unlessGone(api, path, listAll());
}

export function jobsOf(api: HttpApi, { conditional }: Search, runPath: string): Promise<List<Job>> {
  const path = `${runPath}/jobs`;
  return unlessGone(api, path, wholeList(api, jobPage, "jobs of a workflow run", { path, conditional }));
}
