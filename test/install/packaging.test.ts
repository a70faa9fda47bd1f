// The ways that Plimsoll reaches a user, each tried outside the checkout. npm takes packages from its cache
// where it can. image.test.ts has the image.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { projectRoot } from "../lab/bundle.js";
import { externalMetric } from "../lab/objects.js";
import { freePort } from "../lab/ports.js";
import { scratchFolder, startProcess } from "../lab/processes.js";
import { program } from "../lab/programs.js";

const SLOW = { timeout: 400_000 };
const PATH_TO_METRICS = "/apis/external.metrics.k8s.io/v1beta1/namespaces/default";

// Under `npm test` these would point every npm back at the checkout.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name),
);
const env = {
  ...Object.fromEntries(inherited),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
};
const sh = async (cwd, command, more) =>
  (
    await promisify(execFile)("sh", ["-c", command], { cwd, env: { ...env, ...more } }).catch((error) => {
      throw new Error(`${error.message}\n${error.stdout}`);
    })
  ).stdout;

let backend, manifests, source;

/** The working tree as a clone would have it. */
async function copyOfCheckout() {
  const folder = scratchFolder("source");
  const ignored = /^(node_modules|dist|\.git)$/;
  for (const name of readdirSync(projectRoot).filter((each) => !ignored.test(each))) {
    cpSync(join(projectRoot, name), join(folder, name), { recursive: true });
  }
  await sh(
    folder,
    "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm copy",
  );
  return folder;
}

async function expectToServe([command, ...args], cwd, name) {
  const queried = await promisify(execFile)(command, [...args, "query", name, "-f", manifests], { cwd });
  expect(queried.stdout).toBe(`${name} 291\n`);

  const port = await freePort();
  const server = startProcess(command, [...args, "serve", "-f", manifests, "--port", `${port}`], { cwd });
  const ask = async () => (await fetch(`http://127.0.0.1:${port}${PATH_TO_METRICS}/${name}`)).json();
  await server.ready(ask);
  expect((await ask()).items).toMatchObject([{ metricName: name, value: "291" }]);
  expect(await server.stop()).toEqual({ code: 0, signal: null });
}

beforeAll(async () => {
  backend = createServer(({ url }, response) =>
    response.end(url === "/nginx" ? "Active connections: 291 \n" : '{"waiting": 291}'),
  );
  await once(backend.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${backend.address().port}`;
  manifests = join(scratchFolder("manifests"), "metrics.json");
  const items = [
    externalMetric("waiting", { type: "metrics-api", metadata: { url: origin, valueLocation: "waiting" } }),
    externalMetric("connections", { type: "nginx", metadata: { url: `${origin}/nginx` } }),
  ];
  writeFileSync(manifests, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  source = await copyOfCheckout();
}, SLOW.timeout);

afterAll(() => backend.close());

describe.concurrent("installed", SLOW, () => {
  test("from npm pack: npm start prints lines that work, and the example plug-in type-checks, conforms and serves", async () => {
    const checkout = scratchFolder("checkout");
    await sh(checkout, `git clone -q ${source} .`);
    await sh(checkout, "npm ci --ignore-scripts && npm pack");

    const quickstart = startProcess("npm", ["start", "--", "--port", `${await freePort()}`], {
      cwd: checkout,
      env,
    });
    await quickstart.ready(() => quickstart.output.includes("Ctrl-C"));
    const [all, mail, query] = await Promise.all(
      quickstart.output.match(/(?<=^ {2})(curl|npx) .*/gm).map((line) => sh(checkout, line)),
    );
    expect(JSON.parse(all).items.map(({ value }) => value)).toEqual(["371", "12"]);
    expect(JSON.parse(mail).items).toMatchObject([{ metricLabels: { queue: "mail" }, value: "371" }]);
    expect(query).toContain("371 / 100 per pod = 4 replicas");
    await quickstart.stop("SIGINT");

    const plugin = scratchFolder("plugin");
    cpSync(join(source, "examples/plugin"), plugin, { recursive: true });
    await sh(plugin, `npm install ${checkout}/plimsoll-*.tgz`);
    expect(readdirSync(join(plugin, "node_modules/plimsoll/schemas/keda.sh"))).toContain(
      "scaledobject_v1alpha1.json",
    );
    const bin = join(plugin, "node_modules/.bin/plimsoll");
    await expectToServe([bin], plugin, "waiting");
    const PATH = [dirname(bin), env.PATH].join(delimiter);
    expect(await sh(plugin, `${program("kubectl")} plimsoll query waiting -f ${manifests}`, { PATH })).toBe(
      "waiting 291\n",
    );
    expect(await sh(plugin, "npm test")).toMatch(/pass \d\d\n. fail 0/);
    await expectToServe(["env", "PLIMSOLL_SCALER=dist/nginx.js", bin], plugin, "connections");
  });

  test("from a git URL", async () => {
    const project = scratchFolder("from-git");
    await sh(project, `npm init -y && npm install git+file://${source}`);
    await expectToServe([join(project, "node_modules/.bin/plimsoll")], project, "waiting");
  });
});
