import { onTestFinished } from "vitest";
import { defineScaler, decimal, text } from "../../../scalers/contract/index.js";
import { allBuiltInScalers } from "../../../scalers/built-in.js";
import { FileSource } from "../../../src/sources/file-source.js";
import { parseManifests } from "../../../src/sources/manifest-text.js";
import { createReadings } from "../../../src/readings/readings.js";
import { parseSelector } from "../../../src/resources/selector.js";
import { createTelemetry } from "../../../src/telemetry/telemetry.js";

const builtInScalers = await allBuiltInScalers();

/** Stands in for a backend: it returns the samples that its definition spells out, or throws. */
const echo = defineScaler({
  type: "echo",
  parameters: {
    samples: { schema: text().default('[{"value":1}]'), from: ["metadata", "auth", "env"], doc: "JSON." },
    password: {
      schema: text().optional(),
      from: ["auth"],
      secret: true,
      doc: "Makes the read fail, quoting it.",
    },
    target: { schema: decimal().default(1), role: "target", doc: "The target." },
  },
  prepare: (query) => ({ endpoint: "echo", query }),
  connect: () => undefined,
  async read(_, { samples, password }) {
    if (password) throw new Error(`the login ${password} was refused`);
    const parsed = JSON.parse(samples);
    return { samples: parsed, lowerBound: parsed[0]?.lowerBound };
  },
  close() {},
});

/** The catalog and the MetricsService over these objects, as `serve -f` has them. */
export function servedFrom(objects, { live, clock, resolvConf, ...policy } = {}) {
  const source = Object.assign(new FileSource("default"), { live });
  const load = (list) => source.load(parseManifests(JSON.stringify(list.flat()), "test.json"));
  const scalers = new Map([...builtInScalers, echo].map((scaler) => [scaler.type, scaler]));
  const defaults = {
    podIdentityNamespaces: [],
    allowLinkLocal: false,
    clusterObjectNamespace: "plimsoll",
    defaultTimeoutMs: 3_000,
  };
  const readings = createReadings(
    source,
    { scalers, ...defaults, ...policy },
    createTelemetry("silent", clock),
    { resolvConf },
  );
  onTestFinished(() => readings.secrets.close());
  onTestFinished(() => readings.cache.close());
  load(objects);
  const ask = async (name, selector = "", namespace = "default") =>
    (await readings.service.getMetric({ namespace, name, selector: parseSelector(selector) })).values.map(
      ({ value }) => value,
    );
  return { ...readings, source, load, ask };
}

export const echoing = (...values) => ({
  type: "echo",
  metadata: {
    samples: JSON.stringify(values.map((value) => (typeof value === "number" ? { value } : value))),
  },
});
