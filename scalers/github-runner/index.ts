import { strategyDifference } from "../contract/cautions.js";
import { urlOf } from "../kit/http/request.js";
import {
  defineHttpScaler,
  flag,
  header,
  httpUrl,
  integer,
  list,
  missingParameter,
  oneOf,
  SLOW_API_TIMEOUT_MS,
  text,
  urlPath,
  type Values,
} from "../kit/index.js";
import { type App, appSigner } from "./app.js";
import { countJobs } from "./count.js";
import type { Job } from "./lists.js";

const DEFAULT_LABELS = ["self-hosted", "linux", "x64"];
const HEADERS = { accept: "application/vnd.github+json", "x-github-api-version": "2022-11-28" };

const from = ["metadata", "env"] as const;
const parameters = {
  githubApiURL: {
    schema: httpUrl().default("https://api.github.com"),
    from,
    doc: "For GitHub Enterprise Server, it ends in `/api/v3`.",
  },
  owner: { schema: text(), from, doc: "The organization or user that owns the repositories." },
  runnerScope: {
    schema: oneOf(["org", "ent", "repo"]),
    from,
    doc: "Without `repos`, `repo` lists a user's repositories and the others an organization's.",
  },
  repos: { schema: list().optional(), from, doc: "Names without the owner. The default is all of them." },
  labels: { schema: list().optional(), from, doc: "The runners' labels." },
  noDefaultLabels: {
    schema: flag().default(false),
    from,
    doc: "The runners lack `self-hosted`, `linux` and `x64`.",
  },
  matchUnlabeledJobsWithUnlabeledRunners: {
    schema: flag().default(false),
    from,
    doc: "A job without labels counts only when `labels` is empty.",
  },
  targetWorkflowQueueLength: {
    schema: integer().default(1),
    from,
    role: "target",
    doc: "Jobs per runner.",
  },
  enableEtags: { schema: flag().default(true), from, doc: "Ask only whether each answer has changed." },
  personalAccessToken: {
    schema: text().optional(),
    from: ["auth"],
    secret: true,
    doc: "A token that may read the repositories' Actions.",
  },
  applicationID: { schema: integer().optional(), from, doc: "A GitHub App. It wins over a token." },
  installationID: { schema: integer().optional(), from, doc: "That App's installation." },
  appKey: { schema: text().optional(), from: ["auth"], secret: true, doc: "That App's PEM private key." },
} as const;

function appOf({
  githubApiURL,
  applicationID,
  installationID,
  appKey,
}: Values<typeof parameters>): App | undefined {
  if (!applicationID && !installationID && !appKey) return undefined;
  if (!applicationID || !installationID || !appKey) {
    throw missingParameter(
      ["appKey", "applicationID", "installationID"],
      "a GitHub App needs applicationID, installationID and the TriggerAuthentication parameter appKey",
    );
  }
  const path = urlPath`/app/installations/${installationID}/access_tokens`;
  return { tokenUrl: urlOf(new URL(githubApiURL), { path }).href, applicationID, appKey };
}

export const githubRunner = defineHttpScaler({
  type: "github-runner",
  service: "GitHub",
  parameters,
  minIntervalMs: 10_000,
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  workInProgress: (_values, { wantsWorkInProgress }) => (wantsWorkInProgress ? "included" : "omitted"),
  metricName: ({ owner }) => owner && `github-runner-${owner}`,
  cautions: [
    {
      text: "without repos, each read makes four calls for every repository of the owner",
      remedy: "list the repositories that use these runners in repos",
      severity: "note",
      when: ({ has }) => !has("repos"),
    },
  ],
  differences: [
    strategyDifference(),
    {
      text: "one job starts a runner, where in KEDA jobs wait until there are targetWorkflowQueueLength of them",
      parameter: "targetWorkflowQueueLength",
      when: ({ values }) => (values.targetWorkflowQueueLength ?? 1) > 1,
    },
    {
      text: "a rate limit is an error, where KEDA repeats its last count and may start runners for finished jobs",
    },
    { text: "a repository in repos that is not found is an error, where KEDA reads it as 0" },
    {
      text: "a queued job counts while its run waits for an approval or a concurrency group, where KEDA misses it",
    },
    { text: "a user's private repositories are read without repos, where KEDA lists only the public ones" },
    { text: "every page of runs and jobs is read, where KEDA stops at 100" },
    { text: "enableEtags is true unless set, where in KEDA it is false" },
  ],
  examples: ({ port, secret }) => [
    {
      metadata: { githubApiURL: `http://127.0.0.1:${port}`, owner: "acme", runnerScope: "org" },
      auth: { personalAccessToken: secret },
    },
  ],

  prepare(values, { wantsWorkInProgress }) {
    const identity = appOf(values);
    const { owner, repos, labels = [], personalAccessToken } = values;
    const query = {
      search: {
        owner,
        isUser: values.runnerScope === "repo",
        isApp: identity !== undefined,
        repos: repos?.length ? repos : undefined,
        conditional: values.enableEtags,
      },
      labels: [...labels, ...(values.noDefaultLabels ? [] : DEFAULT_LABELS)].map((label) =>
        label.toLowerCase(),
      ),
      statuses: wantsWorkInProgress ? ["queued", "in_progress"] : ["queued"],
      takesUnlabeled: !values.matchUnlabeledJobsWithUnlabeledRunners || labels.length === 0,
    };
    const server = { url: values.githubApiURL, headers: HEADERS, rationed: true };
    if (identity) return { server, identity, query };
    if (personalAccessToken === undefined) {
      throw missingParameter(
        ["personalAccessToken", "appKey"],
        "set the TriggerAuthentication parameter personalAccessToken, or appKey for a GitHub App",
      );
    }
    const login = header("personalAccessToken", "authorization", `Bearer ${personalAccessToken}`);
    return { server: { ...server, headers: { ...HEADERS, ...login } }, query };
  },
  signer: appSigner,

  read(api, { search, labels, statuses, takesUnlabeled }, context) {
    const fits = (job: Job): boolean =>
      job.labels.length === 0
        ? takesUnlabeled
        : job.labels.every((label) => labels.includes(label.toLowerCase()));
    return countJobs(api, search, (job) => statuses.includes(job.status ?? "") && fits(job), context);
  },
});
