// Stand-ins for the services whose triggers start Jobs. Each is a state to edit, and an `answer` for a server.
import { createHash, randomUUID, verify } from "node:crypto";

export const TOKEN = "not-a-real-token";

/**
 * The organization `contoso`. Pools follow the REST reference. Job requests are not in it, and follow the
 * TaskAgentJobRequest type of Microsoft's client and the continuation header of the other lists.
 */
export function azureDevOps(jobs = []) {
  const service = { jobs, pools: [{ id: 7, name: "linux & co" }], pageSize: Infinity, answer };
  service.accepts = (authorization) => authorization === `Basic ${btoa(`:${TOKEN}`)}`;
  const listed = (value, headers) => ({ headers, body: { count: value.length, value } });
  function answer({ url: { pathname, searchParams }, headers }) {
    if (!service.accepts(headers.authorization)) return { status: 203, body: "<html>Sign in</html>" };
    const [route, id, requests] =
      /^\/contoso\/_apis\/distributedtask\/pools(?:\/(\d+)(\/jobrequests)?)?$/.exec(pathname) ?? [];
    if (route && !id)
      return listed(service.pools.filter(({ name }) => name === searchParams.get("poolName")));
    const pool = service.pools.find((each) => each.id === Number(id));
    if (!pool) return { status: 404 };
    if (!requests) return { body: pool };
    const all = service.jobs
      .map((job, index) => ({ requestId: index + 1, poolId: pool.id, ...job }))
      .filter(({ result }) => !result || searchParams.get("completedRequestCount") !== "0");
    const start = Number(searchParams.get("continuationToken"));
    const end = start + service.pageSize;
    return listed(all.slice(start, end), end < all.length ? { "x-ms-continuationtoken": end } : {});
  }
  return service;
}

/**
 * The owner `acme`, after the REST reference for repositories, workflow runs, jobs, App tokens, paging and ETags.
 * `repos` maps each name to its runs, as { id, status, jobs }, or to null for a repository without Actions.
 */
export function gitHub(repos, appPublicKey) {
  const tokens = new Set([TOKEN]);
  const service = { repos, tokens, charged: 0, answer };

  function page({ url, headers }, all, field, most = Infinity) {
    const size = Math.min(Number(url.searchParams.get("per_page") ?? 30), 100);
    const number = Number(url.searchParams.get("page") ?? 1);
    const items = all.slice(0, most).slice((number - 1) * size, number * size);
    const body = JSON.stringify(field ? { total_count: all.length, [field]: items } : items);
    const etag = `W/"${createHash("sha256").update(body).digest("hex")}"`;
    if (headers["if-none-match"] === etag) return { status: 304, headers: { etag } };
    service.charged++;
    const next = new URL(url);
    next.searchParams.set("page", number + 1);
    const hasMore = number * size < Math.min(all.length, most);
    return { body, headers: { etag, ...(hasMore && { link: `<${next}>; rel="next"` }) } };
  }

  function installationToken(jwt) {
    const [header, payload, signature] = jwt.split(".");
    const { iss, iat, exp } = JSON.parse(Buffer.from(payload, "base64url"));
    const now = Date.now() / 1000;
    const isSigned = verify(
      "RSA-SHA256",
      Buffer.from(`${header}.${payload}`),
      appPublicKey,
      Buffer.from(signature, "base64url"),
    );
    if (!isSigned || String(iss) !== "12" || iat > now || exp < now || exp > now + 600)
      return { status: 401 };
    const token = `ghs_${randomUUID()}`;
    tokens.add(token);
    return { status: 201, body: { token, expires_at: new Date(Date.now() + 3_600_000).toISOString() } };
  }

  function answer(request) {
    const path = request.url.pathname.replace(/^\/api\/v3/, "");
    const token = request.headers.authorization?.replace("Bearer ", "");
    if (request.method === "POST" && path === "/app/installations/34/access_tokens")
      return installationToken(token);
    if (!tokens.has(token)) return { status: 401, body: { message: "Bad credentials" } };
    const all = Object.keys(repos).map((name, id) => ({
      id,
      name,
      archived: name === "archived",
      owner: { login: "Acme" },
    }));
    if (path === "/orgs/acme/repos") return page(request, all);
    if (path === "/users/acme/repos")
      return page(
        request,
        all.filter(({ name }) => name !== "private"),
      );
    if (path === "/user/repos")
      return page(request, [...all, { id: -1, name: "theirs", owner: { login: "other" } }]);
    if (path === "/installation/repositories") return page(request, all, "repositories");
    const [, name, runId] = /^\/repos\/acme\/([^/]+)\/actions\/runs(?:\/(\d+)\/jobs)?$/.exec(path) ?? [];
    const runs = repos[name];
    if (!runs) return { status: 404, body: { message: "Not Found" } };
    if (runId) {
      const jobs = runs.find(({ id }) => id === Number(runId))?.jobs;
      if (!jobs) return { status: 404, body: { message: "Not Found" } };
      const numbered = jobs.map((job, index) => ({
        id: runId * 1000 + index,
        status: "queued",
        labels: ["self-hosted"],
        ...job,
      }));
      return page(request, numbered, "jobs");
    }
    const found = runs.filter(({ status }) => status === request.url.searchParams.get("status"));
    return page(
      request,
      found.map(({ id, status }) => ({ id, status })),
      "workflow_runs",
      1000,
    );
  }
  return service;
}

/** A node of one kind of slot, with `busy` sessions, in the shape of the Grid's GraphQL schema. */
export const gridNode = (stereotype, { slots = 1, busy = 0, ...rest } = {}) => ({
  status: "UP",
  maxSession: slots,
  sessionCount: busy,
  stereotypes: JSON.stringify([{ slots, stereotype }]),
  sessions: Array(busy).fill({ slot: { stereotype: JSON.stringify(stereotype) } }),
  ...rest,
});

export function seleniumHub(requests = [], nodes = []) {
  const answer = ({ method, body }) => {
    if (method !== "POST" || !JSON.parse(body).query) return { status: 400 };
    const sessionQueueRequests = requests.map((request) => JSON.stringify(request));
    return { body: { data: { nodesInfo: { nodes }, sessionsInfo: { sessionQueueRequests } } } };
  };
  return { answer };
}
