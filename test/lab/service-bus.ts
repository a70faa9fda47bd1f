// Stand-ins on loopback HTTPS for Service Bus's management API and for Microsoft Entra ID, which cannot run here.
import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import tls from "node:tls";
import { createAuthority, serverCertificate } from "./certificates.js";
import { scratchFolder } from "./processes.js";

const ATOM = 'xmlns="http://www.w3.org/2005/Atom"';
const SCHEMAS = "http://schemas.microsoft.com/netservices";
const TIME = "2024-01-01T00:00:00Z";
const KEY_NAME = "scaling";

let certificates;

/** One authority for every stand-in of this process. */
export function labCertificates() {
  return (certificates ??= (async () => {
    const authority = await createAuthority("Azure stand-ins");
    const { cert, key } = await serverCertificate(authority);
    const caFile = join(scratchFolder("azure"), "ca.pem");
    writeFileSync(caFile, authority.cert);
    return { ca: authority.cert, caFile, cert, key };
  })());
}

/** Does for this process what NODE_EXTRA_CA_CERTS does for a new one, until the result is called. */
export async function trustStandIns() {
  const { ca } = await labCertificates();
  const original = tls.createSecureContext;
  tls.createSecureContext = (options) => original({ ...options, ca: options?.ca ?? ca });
  return () => void (tls.createSecureContext = original);
}

/** `answer(url, request)` gives `[status, body, headers]`. */
export async function serve(answer) {
  const { cert, key, caFile } = await labCertificates();
  const server = createServer({ cert, key }, async (request, response) => {
    const url = new URL(request.url, `https://${request.headers.host}`);
    const [status, body, headers] = await answer(url, request);
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { port: server.address().port, caFile, stop: () => server.close().closeAllConnections() };
}

function entry(origin, path, kind, count) {
  const counts = { Active: count, DeadLetter: 70, Scheduled: 800, Transfer: 0, TransferDeadLetter: 0 };
  const details = Object.entries(counts).map(
    ([name, n]) => `<d2p1:${name}MessageCount>${n}</d2p1:${name}MessageCount>`,
  );
  return `<entry ${ATOM}><id>${origin}/${path}?api-version=2021-05</id>
    <title type="text">${path.split("/Subscriptions/").at(-1)}</title><updated>${TIME}</updated>
    <content type="application/xml">
    <${kind}Description xmlns="${SCHEMAS}/2010/10/servicebus/connect" xmlns:i="http://www.w3.org/2001/XMLSchema-instance">
    <MessageCount>${count + 870}</MessageCount><Status>Active</Status>
    <CreatedAt>${TIME}</CreatedAt><UpdatedAt>${TIME}</UpdatedAt><AccessedAt>${TIME}</AccessedAt>
    <CountDetails xmlns:d2p1="${SCHEMAS}/2011/06/servicebus">${details.join("")}</CountDetails>
    </${kind}Description></content></entry>`;
}

function feed(url, title, entries) {
  const [skip, top] = [Number(url.searchParams.get("$skip")), Number(url.searchParams.get("$top") ?? 100)];
  const page = entries.slice(skip, skip + top);
  const next = new URL(url);
  next.searchParams.set("$skip", skip + top);
  const link = (rel, { href }) => `<link rel="${rel}" href="${href.replaceAll("&", "&amp;")}"/>`;
  const links = link("self", url) + (page.length === top ? link("next", next) : "");
  return `<feed ${ATOM}><title type="text">${title}</title><updated>${TIME}</updated>${links}${page.join("")}</feed>`;
}

/** Give a separate process `env`. It accepts the tokens of `entra`, a result of `startEntra`. */
export async function startServiceBus({ entra } = {}) {
  const key = randomBytes(32).toString("base64");
  const sign = (resource, expiry) =>
    createHmac("sha256", key).update(`${resource}\n${expiry}`).digest("base64");

  function authorized(url, header = "") {
    if (header.startsWith("Bearer ")) {
      return entra?.issued.get(header.slice(7))?.scope === "https://servicebus.azure.net//.default";
    }
    const fields = header.replace(/^SharedAccessSignature /, "").split("&");
    const { sr, sig, se, skn } = Object.fromEntries(fields.map((field) => field.split("=")));
    return (
      skn === KEY_NAME &&
      Number(se) > Date.now() / 1000 &&
      decodeURIComponent(sig) === sign(sr, se) &&
      url.href.toLowerCase().startsWith(decodeURIComponent(sr).toLowerCase())
    );
  }

  function document(url) {
    const path = url.pathname.slice(1);
    const [, topic, subscription] = /^(.+)\/Subscriptions\/?(.*)$/i.exec(path) ?? [];
    const queueEntry = (name) => entry(url.origin, name, "Queue", bus.queues[name]);
    const subscriptionEntry = (name) =>
      entry(url.origin, `${topic}/Subscriptions/${name}`, "Subscription", bus.topics[topic][name]);
    if (path === "$Resources/Queues") return feed(url, "Queues", Object.keys(bus.queues).map(queueEntry));
    if (path in bus.queues) return queueEntry(path);
    if (path in bus.topics) return entry(url.origin, path, "Topic", 0);
    if (!(topic in bus.topics)) return feed(url, "Publicly Listed Services", []);
    if (!subscription)
      return feed(url, "Subscriptions", Object.keys(bus.topics[topic]).map(subscriptionEntry));
    return subscription in bus.topics[topic] ? subscriptionEntry(subscription) : undefined;
  }

  const server = await serve((url, { headers }) => {
    bus.requests.push({ url, authorization: headers.authorization });
    const error = (code) => [
      code,
      `<Error><Code>${code}</Code><Detail>${headers.authorization}</Detail></Error>`,
    ];
    if (!authorized(url, headers.authorization)) return error(401);
    if (!url.searchParams.has("api-version")) return error(400);
    const body = document(url);
    return bus.tamper(
      body === undefined ? error(404) : [200, body, { "content-type": "application/atom+xml" }],
    );
  });
  const endpoint = `Endpoint=sb://127.0.0.1:${server.port}/`;
  const bus = {
    ...server,
    key,
    connection: `${endpoint};SharedAccessKeyName=${KEY_NAME};SharedAccessKey=${key}`,
    /** The metadata that reaches it with workload identity: the two parts join into its address. */
    location: { namespace: "127", cloud: "Private", endpointSuffix: `0.0.1:${server.port}` },
    env: { NODE_EXTRA_CA_CERTS: server.caFile },
    /** Active messages: `queues.orders = 3`, `topics.events = { audit: 3 }`. */
    queues: {},
    topics: {},
    requests: [],
    /** Replace it to change `[status, body, headers]` on its way out. */
    tamper: (answer) => answer,
    signedConnection(expiry) {
      const resource = encodeURIComponent(`https://127.0.0.1:${server.port}/`);
      const fields = `sr=${resource}&sig=${encodeURIComponent(sign(resource, expiry))}&se=${expiry}&skn=${KEY_NAME}`;
      return `${endpoint};SharedAccessSignature=SharedAccessSignature ${fields}`;
    },
  };
  return bus;
}

/** `env` is what the workload identity webhook gives a pod. `issued` maps each token to its request. */
export async function startEntra() {
  const assertion = randomUUID();
  const tokenFile = join(scratchFolder("entra"), "token");
  writeFileSync(tokenFile, `${assertion}\n`);

  const server = await serve(async (url, request) => {
    const json = (status, body) => [status, JSON.stringify(body), { "content-type": "application/json" }];
    const tenant = url.pathname.split("/")[1];
    if (url.pathname !== `/${tenant}/oauth2/v2.0/token`) return json(404, {});
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    entra.exchanges++;
    const isProven = form.client_assertion === assertion || form.client_secret === entra.clientSecret;
    if (entra.refusing || form.grant_type !== "client_credentials" || !isProven) {
      return json(400, {
        error: "invalid_client",
        error_description: `AADSTS70021: ${form.client_assertion ?? form.client_secret}`,
      });
    }
    const token = randomUUID();
    entra.issued.set(token, { tenant, clientId: form.client_id, scope: form.scope });
    return json(200, { token_type: "Bearer", expires_in: 3600, access_token: token });
  });
  const entra = {
    ...server,
    assertion,
    clientSecret: randomUUID(),
    issued: new Map(),
    exchanges: 0,
    refusing: false,
    env: {
      NODE_EXTRA_CA_CERTS: server.caFile,
      AZURE_AUTHORITY_HOST: `https://127.0.0.1:${server.port}/`,
      AZURE_CLIENT_ID: "pod-client",
      AZURE_TENANT_ID: "pod-tenant",
      AZURE_FEDERATED_TOKEN_FILE: tokenFile,
    },
  };
  return entra;
}
