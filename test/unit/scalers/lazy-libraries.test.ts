import { expect, test, vi } from "vitest";
import { scratchFolder } from "../../lab/processes.js";

const built = vi.hoisted(() => ({}));
vi.mock("esbuild", async (importOriginal) => {
  const { build } = await importOriginal();
  return {
    build: async (options) => Object.assign(built, await build({ ...options, metafile: true })),
  };
});

const LIBRARIES = [
  "pg/",
  "@aws-sdk/",
  "fast-xml-parser/",
  "undici/",
  "amqplib/",
  "rhea/",
  "@grpc/",
  "tedious/",
  "apache-arrow/",
];

test("no command loads a scaler's library before its first use", { timeout: 90_000 }, async () => {
  // The build empties this folder, which is dist by default.
  process.argv[2] = scratchFolder("lazy");
  await import("../../../esbuild.config.js");
  const { outputs } = built.metafile;
  const librariesIn = (chunks) => {
    const inputs = [...chunks].flatMap((chunk) => Object.keys(outputs[chunk].inputs));
    return LIBRARIES.filter((name) => inputs.some((path) => path.includes(`node_modules/${name}`)));
  };

  // The entry itself loads each command with `import()`, so those chunks count as entries too.
  // The forwarder to KEDA is no command: it loads, with gRPC, only under --leave-to-keda.
  const isEntry = (path = "") => path.startsWith("src/") && path !== "src/api/keda-forward.ts";
  function reachedFrom(isStart) {
    const chunks = new Set(Object.keys(outputs).filter((chunk) => isStart(outputs[chunk].entryPoint)));
    for (const chunk of chunks)
      for (const { path, kind, external } of outputs[chunk].imports)
        if (kind !== "dynamic-import" && !external) chunks.add(path);
    return chunks;
  }
  const reached = reachedFrom(isEntry);

  expect([...reached].some((chunk) => "scalers/index.ts" in outputs[chunk].inputs)).toBe(true);
  expect(librariesIn(Object.keys(outputs))).toEqual(LIBRARIES);
  expect(librariesIn(reached)).toEqual([]);
  const loaded = [...reached].flatMap((chunk) => Object.keys(outputs[chunk].inputs));
  const scalers = loaded.filter((path) => /^scalers\/(?!contract\/|kit\/|index\.ts|built-in\.ts)/.test(path));
  // Schedules share the cron scaler's parser and clock, and `replay` reads from Prometheus.
  expect(scalers.sort()).toEqual([
    "scalers/cron/expression.ts",
    "scalers/cron/firing.ts",
    "scalers/cron/wall-clock.ts",
    "scalers/prometheus.ts",
  ]);
  const withoutReplay = reachedFrom((path) => isEntry(path) && path !== "src/cli/replay.ts");
  expect([...withoutReplay].filter((chunk) => "scalers/prometheus.ts" in outputs[chunk].inputs)).toEqual([]);
});
