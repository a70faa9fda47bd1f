import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { artemisQueue } from "../../scalers/activemq/artemis.js";
import { activemq } from "../../scalers/activemq/classic.js";
import { freePort } from "../lab/ports.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { debianFiles, programFrom } from "../lab/programs.js";
import { failureOf, opened } from "../lab/trigger-reads.js";

const JARS = {
  "libactivemq-java": ["activemq-broker", "activemq-client", "activemq-openwire-legacy"],
  "libjolokia-core-java": ["jolokia-core"],
  "libjson-simple-java": ["json-simple"],
  "libslf4j-java": ["slf4j-api", "slf4j-nop"],
  "libhawtbuf-java": ["hawtbuf"],
  "libgeronimo-jms-1.1-spec-java": ["geronimo-jms_1.1_spec"],
  "libgeronimo-j2ee-management-1.1-spec-java": ["geronimo-j2ee-management-1.1-spec"],
  "libjackson2-core-java": ["jackson-core"],
  "libjackson2-databind-java": ["jackson-databind"],
  "libjackson2-annotations-java": ["jackson-annotations"],
};
const QUEUES = ["in-progress", "orders.eu", "a/b c!", "a:b=c#ü%"];
const auth = { username: "admin", password: "admin" };
let managementEndpoint;

beforeAll(async () => {
  const root = debianFiles(...Object.keys(JARS));
  const classPath = Object.values(JARS)
    .flat()
    .map((jar) => join(root, "usr/share/java", `${jar}.jar`));
  const port = await freePort();
  managementEndpoint = `127.0.0.1:${port}`;
  const options = [
    "-XX:TieredStopAtLevel=1",
    // The broker looks up its own host name, which must not reach a DNS server.
    "-Djdk.net.hosts.file=/etc/hosts",
    "-Dactivemq.idgenerator.localport=-1",
  ];
  const source = join(import.meta.dirname, "../lab/Broker.java");
  const broker = startProcess(
    programFrom("openjdk=17", "java"),
    [...options, "-cp", classPath.join(":"), source, String(port), ...QUEUES],
    { cwd: scratchFolder("activemq"), env: { LC_ALL: "C.UTF-8" } },
  );
  await broker.ready(() => broker.output.includes("listening"), { timeout: 120_000 });
});

const classic = (metadata) =>
  opened(activemq, { metadata: { managementEndpoint, brokerName: "localhost", ...metadata }, auth });
const artemis = (queueName) =>
  opened(artemisQueue, {
    metadata: { managementEndpoint, brokerName: "b", brokerAddress: "a", queueName },
    auth,
  });

test.each(QUEUES)("counts the messages in %s", async (name) => {
  expect(await (await classic({ destinationName: name })).value()).toBe(3);
  expect(await (await artemis(name)).value()).toBe(7);
});

test("an empty queue is 0, and a missing queue or broker is an error", async () => {
  expect(await (await classic({ destinationName: "empty" })).value()).toBe(0);
  const missing = [
    classic({ destinationName: "missing" }),
    classic({ destinationName: "*" }),
    classic({ destinationName: "empty", brokerName: "other" }),
    artemis("*"),
  ];
  for (const { read } of await Promise.all(missing)) expect(await failureOf(read())).toMatch(/no such queue/);
});

test("reads another attribute through a template", async () => {
  const restAPITemplate = `http://${managementEndpoint}/api/jolokia/read/org.apache.activemq:type=Broker,brokerName=localhost,destinationType=Queue,destinationName=in-progress/ConsumerCount`;
  expect(await (await opened(activemq, { metadata: { restAPITemplate }, auth })).value()).toBe(1);
});

test("leaves out what consumers have, for a ScaledJob that adds its running Jobs", async () => {
  const waiting = async (scaler, metadata) =>
    (
      await opened(scaler, {
        metadata: { managementEndpoint, ...metadata },
        auth,
        wantsWorkInProgress: false,
      })
    ).value();
  expect(await waiting(activemq, { brokerName: "localhost", destinationName: "orders.eu" })).toBe(3);
  expect(await waiting(activemq, { brokerName: "localhost", destinationName: "in-progress" })).toBe(0);
  expect(await waiting(artemisQueue, { brokerName: "b", brokerAddress: "a", queueName: "orders.eu" })).toBe(
    5,
  );
});
