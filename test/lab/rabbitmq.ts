// A real RabbitMQ with its management plug-in. Every listener is on loopback.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "amqplib";
import { freePort } from "./ports.js";
import { scratchFolder, startProcess } from "./processes.js";
import { program } from "./programs.js";
import { until } from "./wait.js";

const USERNAME = "lab";
const PASSWORD = "lab-password";

function tlsConfiguration(folder, { ca, cert, key }, port) {
  for (const [name, pem] of Object.entries({ ca, cert, key }))
    writeFileSync(join(folder, `${name}.pem`), pem);
  return [
    `listeners.ssl.1 = 127.0.0.1:${port}`,
    `ssl_options.cacertfile = ${folder}/ca.pem`,
    `ssl_options.certfile = ${folder}/cert.pem`,
    `ssl_options.keyfile = ${folder}/key.pem`,
    "ssl_options.verify = verify_peer",
    "ssl_options.fail_if_no_peer_cert = false",
    "ssl_cert_login_from = common_name",
    "auth_mechanisms.1 = PLAIN",
    "auth_mechanisms.2 = EXTERNAL",
  ];
}

/** `tls` is `{ ca, cert, key }`, and adds an amqps listener that also takes a certificate as the login. */
export async function startRabbitMq({ tls, configuration = [] } = {}) {
  const folder = scratchFolder("rabbitmq");
  const [port, tlsPort, managementPort, epmdPort, distributionPort] = [
    await freePort(),
    await freePort(),
    await freePort(),
    await freePort(),
    await freePort(),
  ];
  const settings = [
    `listeners.tcp.1 = 127.0.0.1:${port}`,
    "management.tcp.ip = 127.0.0.1",
    `management.tcp.port = ${managementPort}`,
    "distribution.listener.interface = 127.0.0.1",
    `default_user = ${USERNAME}`,
    `default_pass = ${PASSWORD}`,
    "collect_statistics_interval = 200",
    "management.sample_retention_policies.global.minute = 1",
    "management.sample_retention_policies.basic.minute = 1",
    "management.sample_retention_policies.detailed.10 = 1",
    "log.console = true",
    "log.console.level = warning",
    "log.file = false",
    ...(tls ? tlsConfiguration(folder, tls, tlsPort) : []),
    ...configuration,
  ];
  const plugins = ["rabbitmq_management", ...(tls ? ["rabbitmq_auth_mechanism_ssl"] : [])];
  writeFileSync(join(folder, "rabbitmq.conf"), `${settings.join("\n")}\n`);
  writeFileSync(join(folder, "enabled_plugins"), `[${plugins}].\n`);

  const env = {
    HOME: folder,
    ERL_EPMD_ADDRESS: "127.0.0.1",
    ERL_EPMD_PORT: String(epmdPort),
    ERL_CRASH_DUMP_SECONDS: "0",
    // Also reaches the helper node that RabbitMQ starts to make sure of epmd.
    ERL_AFLAGS: "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
    RABBITMQ_NODENAME: "lab@localhost",
    RABBITMQ_DIST_PORT: String(distributionPort),
    RABBITMQ_CONFIG_FILE: join(folder, "rabbitmq.conf"),
    RABBITMQ_CONF_ENV_FILE: join(folder, "absent"),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(folder, "enabled_plugins"),
    RABBITMQ_MNESIA_BASE: join(folder, "data"),
    RABBITMQ_LOG_BASE: join(folder, "log"),
    // Spinning schedulers would starve the other tests.
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: "+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none +P 32768 +Q 4096",
  };
  // Left to Erlang, epmd becomes a daemon that outlives the tests.
  const epmd = startProcess(program("epmd"), ["-port", String(epmdPort)], { env });
  const server = startProcess(program("rabbitmq-server"), [], { env });

  async function api(method, path, body) {
    const response = await fetch(`http://127.0.0.1:${managementPort}/api/${path}`, {
      method,
      headers: {
        authorization: `Basic ${btoa(`${USERNAME}:${PASSWORD}`)}`,
        "content-type": "application/json",
      },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text ? JSON.parse(text) : {};
  }

  const amqpUrl = `amqp://${USERNAME}:${PASSWORD}@127.0.0.1:${port}`;
  /** Runs `work` with a confirming channel on a connection of its own. */
  async function withChannel(work, vhost = "/") {
    const connection = await connect(`${amqpUrl}/${encodeURIComponent(vhost)}`, { noDelay: true });
    try {
      return await work(await connection.createConfirmChannel());
    } finally {
      await connection.close();
    }
  }
  await server.ready(() => withChannel(() => api("GET", "vhosts")), { timeout: 150_000 });

  return {
    port,
    tlsPort,
    managementPort,
    username: USERNAME,
    password: PASSWORD,
    amqpUrl,
    managementUrl: `http://${USERNAME}:${PASSWORD}@127.0.0.1:${managementPort}`,
    api,
    withChannel,
    /** Creates the queue if need be. AMQP sees the new length at once, and the management API soon after. */
    setLength: (queue, length, vhost) =>
      withChannel(async (channel) => {
        let { messageCount } = await channel.assertQueue(queue);
        for (; messageCount > length; messageCount--) await channel.get(queue, { noAck: true });
        for (; messageCount < length; messageCount++) channel.sendToQueue(queue, Buffer.from("work"));
        await channel.waitForConfirms();
        await until(
          `${queue} has ${length}`,
          async () => (await channel.checkQueue(queue)).messageCount === length,
        );
      }, vhost),
    stop: () => Promise.all([server.stop("SIGKILL"), epmd.stop("SIGKILL")]),
  };
}
