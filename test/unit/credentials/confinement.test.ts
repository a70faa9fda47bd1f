// Who may use what, as the server and `check` both see it.
import { describe, expect, test } from "vitest";
import { deployment, externalMetric, scaledObject, secret } from "../../lab/objects.js";
import { authentication, clusterAuthentication, samples, servedThrough } from "../../lab/stored-secrets.js";
import { recordingServer } from "../../lab/trigger-reads.js";
import { servedFrom } from "../catalog/served-from.js";
import { checked, inNamespace } from "../cli/fixtures.js";

const ANNOTATION = "plimsoll.dev/allowed-namespaces";
const spec = (parameter) => ({ secretTargetRef: [{ parameter, name: "shared", key: "key" }] });
const shared = (key) => inNamespace("plimsoll", secret("shared", { key }));
const query = (kind) =>
  externalMetric("m", {
    type: "postgresql",
    metadata: { query: "select 1" },
    authenticationRef: { name: "store", kind },
  });

describe(ANNOTATION, () => {
  const confined = (allowed, parameter) => clusterAuthentication(spec(parameter), { [ANNOTATION]: allowed });
  const served = (allowed) => servedThrough([confined(allowed, "samples"), ...shared(samples(2))]);

  test.for(["*", "shop,*", "default", "shop, default", "shop\ndefault\n", "shop # ours\ndefault", "* # all"])(
    "%j lets the namespace default in",
    async (allowed) => {
      expect(await served(allowed).value()).toBe(2);
    },
  );

  test.for([
    undefined,
    "shop",
    "",
    "default-2,def",
    "def*",
    "shop\n# default\n",
    "shop # not *",
    "*,!default",
    "*, -default",
    "team- *",
  ])("%j keeps it out", async (allowed) => {
    expect(await served(allowed).failure()).toMatch("may not be used in namespace default");
  });

  test("a namespace that is kept out does not learn its parameters", async () => {
    const { lines } = await checked([
      confined("shop", "signingKey"),
      ...shared("text"),
      ...inNamespace("other", query("ClusterTriggerAuthentication")),
    ]);
    expect(lines.join()).toMatch("may not be used in namespace other");
    expect(lines.join()).not.toMatch("signingKey");
  });

  test("check refuses what the server would, and warns of a list that can match nothing", async () => {
    const lines = async (allowed, ...objects) =>
      (
        await checked([
          confined(allowed, "connection"),
          ...shared("postgres://u:p@db/d?sslmode=require"),
          ...objects,
        ])
      ).lines;
    const metric = query("ClusterTriggerAuthentication");
    expect((await lines("shop", ...inNamespace("shop", metric))).join()).not.toMatch("may not be used");
    expect(await lines("shop", ...inNamespace("other", metric))).toContainEqual(
      expect.stringMatching(/error reference: .* may not be used in namespace other/),
    );
    expect((await lines("shop", metric)).join()).not.toMatch("error");
    expect(await lines("*", metric)).toEqual([]);
    expect((await lines(undefined, metric)).join()).toMatch(
      /lists no namespace.*error reference: .* may not be used in any namespace/,
    );
    expect(await lines("team-*")).toEqual([expect.stringMatching(/warning trap: .*"team-\*"/)]);
  });
});

test("check knows what a store supplies, and calls none", async () => {
  const { url: address, requests } = await recordingServer(() => ({}));
  const linesFor = async (parameter, credential = { token: "t" }) => {
    const secrets = [{ parameter, path: "secret/db", key: "k" }];
    const store = authentication({
      hashiCorpVault: { address, authentication: "token", credential, secrets },
    });
    return (await checked([store, query()])).lines;
  };
  expect(await linesFor("connection")).toContainEqual(
    expect.stringMatching(/note unchecked: only the server reads connection/),
  );
  expect((await linesFor("connection")).join()).not.toMatch(/error|warning/);
  expect((await linesFor("conection")).join()).toMatch('did you mean "connection"');
  expect((await linesFor("connection", {})).join()).toMatch(/warning permission: .*--allow-vault-address/);
  expect(requests).toEqual([]);
});

describe("--restrict-secret-access", () => {
  const restricted = { restrictSecretAccess: true };

  test("a ClusterTriggerAuthentication works, and a namespace's own Secret is refused with the remedy", async () => {
    expect(
      await servedThrough(
        [clusterAuthentication(spec("samples")), ...shared(samples(2))],
        restricted,
      ).value(),
    ).toBe(2);
    const own = [
      authentication(spec("samples")),
      secret("shared", { key: samples(3) }),
      ...shared(samples(2)),
    ];
    expect(await servedThrough(own, restricted).failure()).toMatch("use a ClusterTriggerAuthentication");
  });

  test("a variable comes from a ConfigMap although the container also has a Secret", async () => {
    const envFrom = [{ configMapRef: { name: "settings" } }, { secretRef: { name: "unreadable" } }];
    const { ask } = servedFrom(
      [
        deployment("app", 1, { envFrom }),
        { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" }, data: { V: samples(4) } },
        scaledObject("app", [{ type: "echo", metadata: { samplesFromEnv: "V" } }]),
      ],
      restricted,
    );
    expect(await ask("s0-echo", "scaledobject.keda.sh/name=app")).toEqual([4]);
  });
});
