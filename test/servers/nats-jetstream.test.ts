// The real NATS server. A cluster's servers have one monitoring port, each on its own loopback address.
import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { natsJetStream } from "../../scalers/nats-jetstream.js";
import { freePort } from "../lab/ports.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { debianFiles } from "../lab/programs.js";
import { failureOf, opened } from "../lab/trigger-reads.js";
import { until } from "../lab/wait.js";

const program = `${debianFiles("nats-server")}/usr/sbin/nats-server`;

async function startNats(hosts) {
  const [port, monitoring, routes] = [await freePort(), await freePort(), await freePort()];
  const servers = {};
  for (const host of hosts) {
    const cluster = [
      ...["--cluster_name=lab", `--cluster=nats://${host}:${routes}`],
      `--routes=${hosts.map((other) => `nats://${other}:${routes}`).join()}`,
    ];
    const server = startProcess(program, [
      ...[`--name=n${host.at(-1)}`, `--addr=${host}`, `--port=${port}`, `--http_port=${monitoring}`],
      ...["--jetstream", `--store_dir=${scratchFolder("nats")}`, ...(hosts.length > 1 ? cluster : [])],
    ]);
    onTestFinished(() => server.stop("SIGKILL"));
    servers[host] = await server.ready(() => server.output.includes("Server is ready"));
  }

  /** One request in NATS's text protocol. Returns the body of the reply. */
  async function request(subject, message, host = hosts[0]) {
    const [socket, body] = [connect(port, host).setEncoding("utf8"), JSON.stringify(message) ?? ""];
    socket.write(
      `CONNECT {"verbose":false}\r\nSUB reply 1\r\nPUB ${subject} reply ${body.length}\r\n${body}\r\n`,
    );
    try {
      const signal = AbortSignal.timeout(2_000);
      for (let heard = ""; ; heard += (await once(socket, "data", { signal }))[0]) {
        const reply = /^MSG .*\r\n(.*)\r\n/m.exec(heard)?.[1];
        if (reply?.includes('"error"')) throw new Error(reply);
        if (reply) return JSON.parse(reply);
      }
    } finally {
      socket.destroy();
    }
  }

  const stream = { name: "orders", subjects: ["order"], num_replicas: hosts.length };
  await until("the stream exists", () => request("$JS.API.STREAM.CREATE.orders", stream));
  const consumer = { stream_name: "orders", config: { durable_name: "billing", ack_policy: "explicit" } };
  await until("the consumer exists", () =>
    request("$JS.API.CONSUMER.DURABLE.CREATE.orders.billing", consumer),
  );
  for (let n = 0; n < 4; n++) await request("order", { n });
  const open = (host, metadata, rest) =>
    opened(natsJetStream, {
      ...rest,
      metadata: {
        natsServerMonitoringEndpoint: `${host}:${monitoring}`,
        account: "$G",
        stream: "orders",
        consumer: "billing",
        ...metadata,
      },
    });
  return { servers, request, open };
}

const untilReads = (trigger, count) =>
  expect.poll(trigger.value, { timeout: 40_000, interval: 200 }).toBe(count);

test("counts waiting and unacknowledged messages, and nothing that is missing is 0", async () => {
  const { request, open } = await startNats(["127.0.0.1"]);
  await request("$JS.API.CONSUMER.MSG.NEXT.orders.billing", { batch: 1 });
  const trigger = await open("127.0.0.1");
  expect((await trigger.read()).samples).toEqual([{ value: 4, completed: 0 }]);
  expect(await (await open("127.0.0.1", { account: "label", accountID: "$G" })).value()).toBe(4);
  for (const name of ["account", "stream", "consumer"])
    expect(await failureOf((await open("127.0.0.1", { [name]: "a&b" })).value())).toMatch(
      /there is no consumer/,
    );
  await request("$JS.API.CONSUMER.DELETE.orders.billing", {});
  expect(await failureOf(trigger.value())).toMatch(/there is no consumer billing/);
});

test("counts finished messages, and leaves taken ones out for a ScaledJob until they are overdue", async () => {
  const { request, open } = await startNats(["127.0.0.1"]);
  const take = () => request("$JS.API.CONSUMER.MSG.NEXT.orders.billing", { batch: 1 });
  const forJobs = await open("127.0.0.1", {}, { wantsWorkInProgress: false });
  await take();
  expect(await forJobs.value()).toBe(3);
  for (let left = 3; left > 0; left--) await take();
  expect(await forJobs.value()).toBe(0);
  expect(await forJobs.value({ now: () => Date.now() + 31_000 })).toBe(1);
  // The subject names the delivery. An acknowledgement has an empty answer, which `request` waits for in vain.
  await request("$JS.ACK.orders.billing.1.2.2.0.0").catch(() => {});
  expect((await (await open("127.0.0.1")).read()).samples).toEqual([{ value: 3, completed: 1 }]);
});

test("reads the consumer's leader through any server, and follows it when it dies", async () => {
  const hosts = ["127.0.0.1", "127.0.0.2", "127.0.0.3"];
  const { servers, request, open } = await startNats(hosts);
  for (const host of hosts) await untilReads(await open(host), 4);

  const { cluster } = await request("$JS.API.CONSUMER.INFO.orders.billing", {});
  const leader = `127.0.0.${cluster.leader.at(-1)}`;
  const other = hosts.find((host) => host !== leader);
  const trigger = await open(other);
  expect(await trigger.value()).toBe(4);
  await servers[leader].stop();
  const { seq } = await until("the stream takes a message", () => request("order", {}, other));
  await untilReads(trigger, seq);
});
