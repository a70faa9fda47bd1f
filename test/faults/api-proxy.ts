// Stands between one replica and kube-apiserver. It understands requests and watch events, and so can spoil single ones.
import { once } from "node:events";
import https from "node:https";
import { createInterface } from "node:readline";
import { serverCertificate } from "../lab/certificates.js";

const PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+(?=\/))?\/([^/]+)(?:\/([^/]+))?/;

const failure = (code, message) => ({ apiVersion: "v1", kind: "Status", status: "Failure", code, message });

function describeCall({ method, url: path }, response) {
  const url = new URL(path, "https://127.0.0.1");
  const [, resource, name] = PATH.exec(url.pathname) ?? [];
  const read = url.searchParams.has("watch") ? "WATCH" : resource && !name ? "LIST" : "GET";
  return {
    verb: method === "GET" ? read : method,
    resource,
    name,
    /** A fault may change it before it goes on. */
    url,
    onEnd: (listener) => response.once("close", listener),
    refuse: (code, headers) =>
      response
        .writeHead(code, { "content-type": "application/json", ...headers })
        .end(JSON.stringify(failure(code, "an injected fault"))),
  };
}

/** `witness` hears of each call as it arrives, and of the status that the API server gave it. */
export async function startApiProxy(cluster, witness) {
  const agent = new https.Agent({ keepAlive: true, ca: cluster.ca.cert });
  const faults = new Set();
  const watches = new Set();
  const lagging = new Set();

  function followWatch({ resource }, answer, response) {
    const queued = [];
    const watch = {
      resource,
      response,
      ended: false,
      flush() {
        if (lagging.has(resource) || response.writableEnded || !watches.has(watch)) return;
        for (const line of queued.splice(0)) response.write(`${line}\n`);
        if (watch.ended) response.end();
      },
      queued,
    };
    watches.add(watch);
    response.once("close", () => watches.delete(watch)).flushHeaders();
    createInterface({ input: answer })
      .on("error", () => response.destroy())
      .on("line", (line) => (queued.push(line), watch.flush()))
      .on("close", () => ((watch.ended = true), watch.flush()));
  }

  function handle(request, response) {
    const call = describeCall(request, response);
    for (const fault of faults) if (!response.writableEnded) fault(call);
    if (response.writableEnded) return;
    witness.onCall(call);
    const { method, headers } = request;
    const onward = https.request(cluster.server + call.url.pathname + call.url.search, {
      agent,
      method,
      headers,
    });
    onward.on("error", () => response.destroy());
    onward.on("response", (answer) => {
      witness.onAnswer(call, answer.statusCode);
      response.writeHead(answer.statusCode, answer.headers);
      if (call.verb === "WATCH" && answer.statusCode === 200) followWatch(call, answer, response);
      else answer.on("error", () => response.destroy()).pipe(response);
    });
    response.once("close", () => onward.destroy());
    request.pipe(onward);
  }

  const { cert, key } = await serverCertificate(cluster.ca);
  // Like kube-apiserver, it keeps an idle connection longer than its clients do.
  const server = https.createServer({ cert, key, keepAliveTimeout: 90_000 }, handle).unref();
  await once(server.listen(0, "127.0.0.1"), "listening");

  const open = (resource) =>
    [...watches].filter((watch) => watch.resource === resource && !watch.response.writableEnded);
  return {
    port: server.address().port,
    /** `fault` sees each call first, and may refuse it. Returns a function that ends the fault. */
    inject(fault) {
      faults.add(fault);
      return () => faults.delete(fault);
    },
    /** Holds back the resource's events. Returns a function that delivers them. */
    lag(resource) {
      lagging.add(resource);
      return () => {
        lagging.delete(resource);
        for (const watch of open(resource)) watch.flush();
      };
    },
    heldEvents: (resource) =>
      open(resource)
        .flatMap(({ queued }) => queued)
        .map((line) => JSON.parse(line)),
    /** Ends the resource's watches as a compaction does. Events that were held back are lost. */
    expire(resource) {
      const event = {
        type: "ERROR",
        object: { ...failure(410, "too old resource version"), reason: "Expired" },
      };
      for (const watch of open(resource)) {
        // The answer stays open, so the client has to be the one to leave.
        watch.response.write(`${JSON.stringify(event)}\n`);
        watches.delete(watch);
      }
    },
    /** Sends half of the first event that was held back. Then the answer ends, or with `reset` the connection. */
    cutMidEvent(resource, { reset }) {
      for (const { response, queued } of open(resource)) {
        const [line = ""] = queued.splice(0);
        const half = line.slice(0, line.length / 2);
        if (reset) response.write(half, () => response.destroy());
        else response.end(half);
      }
    },
  };
}
