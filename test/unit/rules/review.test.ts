import { describe, expect, test } from "vitest";
import {
  defineScaler,
  invalidParameter,
  missingParameter,
  misconfigured,
  oneOf,
  text,
} from "../../../scalers/contract/index.js";
import { describeProblem, formatPath } from "../../../scalers/contract/problem.js";
import { resolveDefinition } from "../../../src/catalog/definition.js";
import { policyFrom } from "../../../src/catalog/policy.js";
import { behavior } from "../../../src/resources/hpa.js";
import { scaledObjectKind } from "../../../src/rules/definition-kinds.js";
import { review } from "../../../src/rules/review.js";
import { Unseen } from "../../../src/rules/unseen.js";
import { credentials, deployment, externalMetric, scaledJob, scaledObject } from "../../lab/objects.js";

const optional = (more) => ({ schema: text().optional(), doc: "-", ...more });

const queue = defineScaler({
  type: "queue",
  parameters: {
    name: optional(),
    login: optional(),
    tls: optional({ schema: oneOf(["enable"]).optional(), from: ["auth"] }),
    password: optional({ from: ["auth", "env"], secret: true }),
  },
  defaultTarget: 1,
  unsupported: { kerberos: "use a password" },
  cautions: [
    {
      text: "password is unused without login",
      ignored: true,
      when: ({ has }) => has("password") && !has("login"),
    },
    { text: "a missing queue reads as 0", severity: "note", when: ({ values }) => values.name === "maybe" },
  ],
  prepare({ name, login, password, tls }) {
    if (name === "a b") throw invalidParameter("name", "name has a space");
    if (name === "plain") throw misconfigured(`tls: ${tls} is not supported with ${password}`);
    if (login === "careless" && !password) throw invalidParameter("login", "login needs password");
    if (login && !password) throw missingParameter("password", "login needs password");
    return { endpoint: {}, query: {} };
  },
});

const builtIn = await policyFrom({ backendTimeout: 0, allowPodIdentity: ["*"] });
const scalers = {
  keys: () => builtIn.scalers.keys(),
  get: (type) => (type === "queue" ? queue : builtIn.scalers.get(type)),
};
const policy = { ...builtIn, scalers };

const fetchFrom =
  (objects, hidden = []) =>
  async ({ kind, name }) => {
    if (hidden.includes(kind)) throw new Unseen("hidden", true);
    return [...objects.flat(), deployment("app")].find((it) => it.kind === kind && it.metadata.name === name);
  };
const app = (trigger, spec) => scaledObject("app", [trigger], spec);
const ofQueue = (metadata, more) => app({ type: "queue", metadata, ...more });
const AUTH = { authenticationRef: { name: "auth" } };
const prometheus = { serverAddress: "http://a", query: "up", threshold: "1", ignoreNullValues: "false" };

/** Each problem as `severity code field: text`. */
const reviewed = async (object, objects = [], hidden = []) =>
  (await review(object, { policy, fetch: fetchFrom(objects, hidden) })).map(
    (found) =>
      `${found.severity} ${found.code} ${formatPath(found.path).replace("spec.triggers[0].", "")}: ${describeProblem(found)}`,
  );
const served = async (object, objects = []) =>
  (await resolveDefinition(scaledObjectKind, object, fetchFrom(objects), policy)).triggers[0];

describe("what is empty or unused", () => {
  const formula = { advanced: { scalingModifiers: { formula: "a", target: "1" } } };

  test.for([
    [
      "an empty authenticationRef name",
      app({ type: "prometheus", metadata: prometheus, authenticationRef: { name: "" } }),
    ],
    [
      "an empty fallback behavior",
      app({ type: "queue" }, { fallback: { failureThreshold: 1, replicas: 10, behavior: "" } }),
    ],
    [
      "an empty selectPolicy",
      app(
        { type: "queue" },
        { advanced: { horizontalPodAutoscalerConfig: { behavior: { scaleUp: { selectPolicy: "" } } } } },
      ),
    ],
    [
      "an empty key that is unknown or unsupported",
      ofQueue({ colour: "", kerberos: "", passwordFromEnv: "" }),
    ],
    ["the retired metricName", app({ type: "prometheus", metadata: { ...prometheus, metricName: "a" } })],
    [
      "a target of 0 under a formula",
      app({ type: "kubernetes-workload", name: "a", metadata: { podSelector: "a=b", value: "0" } }, formula),
    ],
  ])("is no problem: %s", async ([, object]) => {
    expect(await reviewed(object)).toEqual([]);
    expect((await served(object)).binding).toBeDefined();
  });

  test("does not reach the HPA", () => {
    const { scaleUp } = behavior.parse({ scaleUp: { selectPolicy: "", tolerance: "" } });
    expect(JSON.stringify(scaleUp)).toBe("{}");
  });

  test("takes an ExternalMetric's default durations", async () =>
    expect(
      await reviewed(externalMetric("m", { type: "queue", maxAge: "", timeout: "", staleOnError: "" })),
    ).toEqual([]));

  test("an unset variable that nothing needs is only a warning", async () => {
    const trigger = await served(
      app({ type: "redis", metadata: { address: "a:1", hostFromEnv: "HOST", listName: "l" } }),
    );
    expect(trigger.binding).toBeDefined();
    expect(trigger.warnings).toEqual([expect.stringMatching(/^metadata.hostFromEnv names HOST/)]);
  });

  test("an unset variable that is needed is the error", async () =>
    expect(await reviewed(ofQueue({ login: "me", passwordFromEnv: "PW" }))).toEqual([
      expect.stringMatching(/^error reference metadata.passwordFromEnv: .*names PW/),
    ]));

  test("a key that the scaler does not read sends nobody looking for its variable", async () =>
    expect(await reviewed(externalMetric("m", { type: "queue", metadata: { colourFromEnv: "C" } }))).toEqual([
      expect.stringMatching(/^warning ignored spec.metadata.colourFromEnv/),
    ]));
});

describe("a credential that goes unused is named, in status too", () => {
  const identity = { ...credentials("auth", {})[1], spec: { podIdentity: { provider: "aws" } } };

  test.for([
    [
      "a parameter that the scaler lacks",
      credentials("auth", { token: "t" }),
      /supplies "token", which queue does not read$/,
    ],
    ["one that only metadata may set", credentials("auth", { name: "n" }), /it belongs in metadata.name$/],
    ["a podIdentity", identity, /podIdentity aws, which this queue trigger does not use$/],
    [
      "one that the scaler passes over",
      credentials("auth", { password: "hunter2" }),
      /password is unused without login$/,
    ],
  ])("%s", async ([, objects, message]) => {
    const object = ofQueue({}, AUTH);
    expect(await reviewed(object, [objects])).toEqual([expect.stringMatching(/^warning ignored/)]);
    expect(await served(object, [objects])).toMatchObject({
      binding: {},
      warnings: [expect.stringMatching(message)],
    });
  });
});

describe("a scaler's refusal", () => {
  const password = credentials("auth", { password: "hunter2" });

  test.for([
    [
      "points at its parameter",
      ofQueue({ name: "a b" }),
      [],
      "error invalid metadata.name: name has a space",
    ],
    [
      "of a missing parameter is the manifest's fault",
      ofQueue({ login: "me" }),
      [],
      "error invalid metadata.password: login needs password",
    ],
    [
      "or a TriggerAuthentication's, if there is one",
      ofQueue({ login: "me" }, AUTH),
      credentials("auth", {}),
      "error reference metadata.password: login needs password",
    ],
    [
      "of an unsupported parameter has the remedy",
      ofQueue({ kerberos: "on" }),
      [],
      "error unsupported metadata.kerberos: kerberos is not supported; use a password",
    ],
    [
      "is not judged by its words, and loses only the secret",
      ofQueue({ name: "plain", login: "me" }, AUTH),
      credentials("auth", { password: "swordfish", tls: "enable" }),
      "error reference metadata: tls: enable is not supported with [redacted]",
    ],
  ])("%s", async ([, object, objects, expected]) => {
    expect(await reviewed(object, objects)).toEqual([expected]);
    expect((await served(object, objects)).error.message).toBe(expected.replace(/^.*?: /, ""));
  });

  test.for([
    [
      "counts if no Secret could mend it",
      { name: "a b", login: "me" },
      ["error invalid metadata.name: name has a space"],
    ],
    ["does not count if it names a hidden parameter", { login: "me" }, []],
    ["nor if it depends on one without saying so", { login: "careless" }, []],
  ])("with Secrets out of sight %s", async ([, metadata, expected]) =>
    expect(await reviewed(ofQueue(metadata, AUTH), password, ["Secret"])).toEqual(expected),
  );
});

test("an unsupported type gets the nearest spelling and the ways out, and no list of types", async () => {
  const [line] = await reviewed(app({ type: "promethus" }));
  expect(line).toMatch(
    /^error unsupported type: .*did you mean "prometheus".*--leave-to-keda.*external scaler or a plug-in$/,
  );
  expect(line).not.toContain("redis");
});

test("a caution may be a note, and a function of cautions still gives warnings", async () => {
  expect(await reviewed(ofQueue({ name: "maybe" }))).toEqual(["note trap type: a missing queue reads as 0"]);
  const released = { ...queue, cautions: () => ["take care"] };
  const neighbours = { policy: { ...policy, scalers: new Map([["queue", released]]) }, fetch: fetchFrom([]) };
  expect(await review(ofQueue({}), neighbours)).toMatchObject([
    { severity: "warning", message: "take care" },
  ]);
});

test.for([
  [
    { minReplicaCount: 1, cooldownPeriod: 60 },
    [expect.stringMatching(/^note trap spec.cooldownPeriod.*stabilizationWindowSeconds$/)],
  ],
  [{ minReplicaCount: 1, cooldownPeriod: undefined }, []],
  [{ minReplicaCount: 1, cooldownPeriod: 60, idleReplicaCount: 0 }, []],
  [{ minReplicaCount: 0, cooldownPeriod: 60 }, []],
])("a cooldown gets a note only where it has no effect: %j", async ([spec, expected]) =>
  expect(await reviewed(app({ type: "queue" }, spec))).toEqual(expected),
);

test.for([
  ["accurate", {}, 1],
  ["accurate", { includeOngoingSessions: "true" }, 0],
  ["default", {}, 0],
])(
  "under %s, a trigger with %j has %i notes on leaving out work in progress",
  async ([strategy, more, count]) => {
    const trigger = { type: "selenium-grid", metadata: { url: "http://grid/graphql", ...more } };
    const found = await reviewed(scaledJob("app", [trigger], { scalingStrategy: { strategy } }));
    expect(found.filter((line) => /^note difference .*work in progress is left out/.test(line))).toHaveLength(
      count,
    );
  },
);
