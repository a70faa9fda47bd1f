// psql is the judge of what each sslmode means.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Signer } from "@aws-sdk/rds-signer";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { postgresql } from "../../scalers/postgresql/index.js";
import { SSL_MODES } from "../../scalers/postgresql/target.js";
import { podEnvironment } from "../lab/aws.js";
import { clientCertificate, createAuthority, serverCertificate } from "../lab/certificates.js";
import { startPostgres } from "../lab/postgres.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { program } from "../lab/programs.js";
import { startEntra, trustStandIns } from "../lab/service-bus.js";
import { failureOf, opened } from "../lab/trigger-reads.js";

const ENCRYPTED = "SELECT ssl::int FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
const authorities = {
  right: await createAuthority("database CA"),
  wrong: await createAuthority("another CA"),
};
const home = scratchFolder("psql");
let postgres;

beforeAll(async () => {
  postgres = await startPostgres({
    tls: { ...(await serverCertificate(authorities.right, ["localhost"])), ca: authorities.right.cert },
    hba: [
      "hostnossl all tls_only 127.0.0.1/32 reject",
      "hostssl all plain_only 127.0.0.1/32 reject",
      "hostssl all certified 127.0.0.1/32 cert",
      "hostssl all clear_text 127.0.0.1/32 password",
    ],
  });
  const users = ["either", "tls_only", "plain_only", "certified", "clear_text"];
  await postgres.sql(users.map((user) => `CREATE USER ${user} PASSWORD 'pw';`).join(""));
  for (const [name, { cert }] of Object.entries(authorities)) writeFileSync(join(home, name), cert);
});

const connection = (rest) => `host=localhost port=${postgres.port} dbname=postgres password=pw ${rest}`;
const read = async (rest, auth) =>
  (
    await opened(postgresql, {
      metadata: { query: ENCRYPTED },
      auth: { connection: connection(rest), ...auth },
    })
  ).value();

async function psql(rest, authority) {
  const target = connection(`${rest} gssencmode=disable sslrootcert=${join(home, authority ?? "none")}`);
  const run = startProcess(program("psql"), ["-XAtwc", ENCRYPTED, target], { env: { HOME: home } });
  return (await run.exited).code === 0 ? Number(run.output) : "refused";
}

describe("connects as libpq does", () => {
  const verifying = SSL_MODES.slice(3);
  test.each([
    ...SSL_MODES.flatMap((mode) =>
      ["either", "tls_only", "plain_only"].map((user) => [`sslmode=${mode} user=${user}`, undefined]),
    ),
    ...verifying.flatMap((mode) => [
      [`sslmode=${mode} user=either`, "right"],
      [`sslmode=${mode} user=either`, "wrong"],
      [`sslmode=${mode} user=either host=127.0.0.1`, "right"],
    ]),
    ["user=either", undefined],
    ["user=either channel_binding=require", undefined],
    ["user=clear_text channel_binding=require", undefined],
  ])("%s, CA: %s", async (rest, authority) => {
    const ours = await read(rest, authority && { ca: authorities[authority].cert }).catch(() => "refused");
    expect(ours).toBe(await psql(rest, authority));
  });
});

test("sslmode=require encrypts against a private CA, and verify-full says what it lacks", async () => {
  expect(await read("user=either sslmode=require")).toBe(1);
  expect(await failureOf(read("user=either sslmode=verify-full"))).toMatch(/^FAILED_PRECONDITION .*check ca/);
});

test("a CA rules out clear text, where libpq would fall back to it", async () => {
  const auth = { ca: authorities.right.cert };
  expect(await read("user=either sslmode=allow", auth)).toBe(1);
  expect(await failureOf(read("user=plain_only", auth))).toMatch(/pg_hba/);
});

test.each(["user=tls_only", "user=plain_only"])("a wrong password is the error for %s", async (user) => {
  expect(await failureOf(read(`${user} password=wr0ng`))).toMatch(/28P01/);
});

test("logs in with a client certificate whose PEM has Windows line ends", async () => {
  const { cert, key } = await clientCertificate(authorities.right, "certified");
  const pem = Object.entries({ cert, key, ca: authorities.right.cert });
  const auth = Object.fromEntries(pem.map(([name, text]) => [name, text.replaceAll("\n", "\r\n")]));
  expect(await read("user=certified sslmode=verify-full sslrootcert=/certs/ca.crt", auth)).toBe(1);
  expect(await failureOf(read("user=certified sslmode=require"))).toMatch(/client certificate/);
});

// RDS and Azure take a token as a clear-text password. Here the role's password is set to the right token.
describe("short-lived logins", () => {
  const accept = (token) => postgres.sql(`ALTER USER clear_text PASSWORD '${token}'`);
  const open = (trigger) =>
    opened(postgresql, {
      metadata: {
        query: ENCRYPTED,
        host: "localhost",
        port: String(postgres.port),
        userName: "clear_text",
        dbName: "postgres",
        awsRegion: "eu-west-1",
      },
      ...trigger,
    });
  const asPod = (provider) => ({ podIdentity: { provider }, permissions: { podIdentity: true } });

  test.each([
    ["keys", { auth: { awsAccessKeyID: "AKID", awsSecretAccessKey: "of-trigger" } }, "of-trigger"],
    ["the pod's identity", asPod("aws"), "of-pod"],
  ])("RDS IAM with %s signs a new token for each connection", async (_name, identity, secretAccessKey) => {
    podEnvironment({ AWS_ACCESS_KEY_ID: "AKID", AWS_SECRET_ACCESS_KEY: "of-pod" });
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    const signer = new Signer({
      hostname: "localhost",
      port: postgres.port,
      username: "clear_text",
      region: "eu-west-1",
      credentials: { accessKeyId: "AKID", secretAccessKey },
    });
    const trigger = await open(identity);
    for (const minutes of [0, 20]) {
      vi.setSystemTime(Date.now() + minutes * 60_000);
      await postgres.sql(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = 'clear_text'",
      );
      await accept(await signer.getAuthToken());
      expect(await trigger.value()).toBe(1);
    }
  });

  test("Azure workload identity", async () => {
    const entra = await startEntra();
    onTestFinished(await trustStandIns());
    onTestFinished(() => void entra.stop());
    podEnvironment(entra.env);
    const trigger = await open(asPod("azure-workload"));

    // The first token is refused, and so dropped. The second is kept, so that the issuer is not asked on every read.
    await failureOf(trigger.read());
    const failure = await failureOf(trigger.read());
    expect(entra.issued.size).toBe(2);
    const [, [token, { scope }]] = entra.issued;
    expect(failure).toMatch(/28P01/);
    expect(scope).toContain("https://ossrdbms-aad.database.windows.net/.default");
    await accept(token);
    expect(await trigger.value()).toBe(1);
  });
});
