import { strategyDifference } from "./contract/cautions.js";
import { readLongList } from "./kit/http/long-list.js";
import {
  type Caution,
  defineHttpScaler,
  flag,
  header,
  httpUrl,
  list,
  text,
  urlPath,
  z,
} from "./kit/index.js";

// Forgejo lists the waiting and running jobs in one answer, and writes an empty list as null.
const jobs = {
  path: [],
  item: z.object({ id: z.number(), status: z.string() }),
  rest: z.tuple([]).nullable(),
};

const remedies = {
  401: "check token",
  403: "token needs the scope read:repository, read:organization, read:user or read:admin for the jobs that it counts, and its user must be their owner, or with global an administrator",
  404: "check address, owner, repo and org, and that this Forgejo has the API for runners' jobs",
};

type Scope = { owner?: string; repo?: string; org?: string; global: boolean };

function jobsPath({ owner, repo, org, global }: Scope): string {
  if (owner && repo) return urlPath`/api/v1/repos/${owner}/${repo}/actions/runners/jobs`;
  if (org) return urlPath`/api/v1/orgs/${org}/actions/runners/jobs`;
  return global ? "/api/v1/admin/runners/jobs" : "/api/v1/user/actions/runners/jobs";
}

const needs = (parameter: string, other: string): Caution => ({
  text: `${parameter} is not used without ${other}`,
  remedy: "set both for a repository, or org for an organization",
  parameter,
  ignored: true,
  when: ({ has }) => has(parameter) && !has(other),
});

export const forgejoRunner = defineHttpScaler({
  type: "forgejo-runner",
  service: "Forgejo",
  parameters: {
    address: { schema: httpUrl(), doc: "The server, without `/api/v1`." },
    token: { schema: text(), from: ["auth", "env"], secret: true, doc: "An access token." },
    labels: {
      schema: list().refine((labels) => labels.length > 0, "must name a label"),
      doc: "The runners' labels.",
    },
    owner: { schema: text().optional(), doc: "With `repo`, count one repository's jobs." },
    repo: { schema: text().optional(), doc: "That repository." },
    org: { schema: text().optional(), doc: "Otherwise, count this organization's jobs." },
    global: {
      schema: flag().default(false),
      doc: "Otherwise, count the whole server's jobs and not only those of the token's user.",
    },
    name: { schema: text().optional(), doc: "Has no effect, as in KEDA." },
  },
  defaultTarget: 1,
  metricName: () => "forgejo",
  workInProgress: (_values, { wantsWorkInProgress }) => (wantsWorkInProgress ? "included" : "omitted"),
  cautions: [needs("owner", "repo"), needs("repo", "owner")],
  differences: [
    strategyDifference(),
    {
      text: "spaces around a comma in labels are dropped, where in KEDA they keep the label from matching",
      parameter: "labels",
      when: ({ metadata }) => /\s,|,\s/.test(metadata.labels ?? ""),
    },
  ],
  examples: ({ port, secret }) => [
    { metadata: { address: `http://127.0.0.1:${port}`, labels: "docker" }, auth: { token: secret } },
  ],

  prepare: (values, { wantsWorkInProgress }) => ({
    server: { url: values.address, headers: header("token", "authorization", `token ${values.token}`) },
    query: { path: jobsPath(values), labels: values.labels.join(), countsRunning: wantsWorkInProgress },
  }),

  async read(api, { path, labels, countsRunning }, context) {
    let value = 0;
    const { lowerBound } = await readLongList(
      api,
      { path, search: { labels }, remedies },
      { ...jobs, onItem: ({ status }) => void (value += countsRunning || status !== "running" ? 1 : 0) },
      context,
    );
    return { samples: [{ value }], lowerBound };
  },
});
