// psql is the judge of what each sslmode means.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { postgresql } from "../../scalers/postgresql/index.js";
import { SSL_MODES } from "../../scalers/postgresql/target.js";
import { clientCertificate, createAuthority, serverCertificate } from "../lab/certificates.js";
import { startPostgres } from "../lab/postgres.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { program } from "../lab/programs.js";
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
      "host all clear_text 127.0.0.1/32 password",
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
