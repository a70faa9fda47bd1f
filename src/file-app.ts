// File mode: the same API from manifests on disk, with no cluster.
import { messageOf } from "../scalers/contract/index.js";
import { podsInFiles } from "./adapter/pods.js";
import { ResourceNames } from "./adapter/resource-names.js";
import { BothApis } from "./adapter/service.js";
import { ApiServer } from "./api/server.js";
import type { App, Settings } from "./lifecycle.js";
import { type DefinitionKind, externalMetricKind, scaledObjectKind } from "./rules/definition-kinds.js";
import { describeDefinition } from "./catalog/definition.js";
import { POD } from "./resources/kinds.js";
import { FileSource } from "./sources/file-source.js";
import {
  CHECK_FILES_MS,
  fingerprintOf,
  listManifestFiles,
  readManifestFiles,
  STANDARD_INPUT,
} from "./sources/manifest-files.js";
import { describeProblem } from "./sources/manifest-text.js";
import { createReadings, type Readings } from "./readings/readings.js";
import { sleep } from "./base/clock.js";
import { exportReadings } from "./telemetry/exporters/readings.js";
import { startProbeServer } from "./telemetry/probes.js";
import type { Telemetry } from "./telemetry/telemetry.js";

export interface FileSettings extends Settings {
  paths: readonly string[];
  /** For objects that name none. */
  namespace: string;
  host: string;
  port: number;
  healthPort?: number;
}

async function reportProblems(source: FileSource, { catalog }: Readings, { log }: Telemetry): Promise<void> {
  for (const problem of source.problems) log.warn({}, describeProblem(problem));
  for (const kind of [externalMetricKind, scaledObjectKind] as DefinitionKind<unknown>[]) {
    for (const { metadata } of source.store(kind.resource).values()) {
      const resolved = await catalog.find(kind, metadata.namespace ?? "", metadata.name);
      if (!resolved) continue;
      const messages =
        resolved.problem === undefined
          ? resolved.triggers.flatMap(({ error, warnings }) => error?.message ?? warnings)
          : [resolved.problem];
      for (const message of messages) log.warn({}, `${describeDefinition(resolved)}: ${message}`);
    }
  }
}

export async function startFileApp(
  { paths, host, healthPort, ...settings }: FileSettings,
  telemetry: Telemetry,
): Promise<App> {
  const { clock, log } = telemetry;
  const source = new FileSource(settings.namespace);
  const readings = createReadings(source, settings.policy, telemetry, settings.readings);
  exportReadings(readings, telemetry);
  const stop = new AbortController();

  let loaded = "";
  async function loadIfChanged(): Promise<void> {
    const files = await listManifestFiles(paths);
    const fingerprint = await fingerprintOf(files);
    if (fingerprint === loaded) return;
    loaded = fingerprint;
    source.load(await readManifestFiles(files));
    log.info(
      { files: files.length, externalMetrics: source.store(externalMetricKind.resource).values().length },
      "loaded the manifests",
    );
    await reportProblems(source, readings, telemetry);
  }
  async function followChanges(): Promise<void> {
    while (!stop.signal.aborted) {
      await loadIfChanged().catch((error: unknown) =>
        log.warn({ cause: messageOf(error) }, "keeping the manifests as they were"),
      );
      await sleep(clock, CHECK_FILES_MS, stop.signal);
    }
  }
  await loadIfChanged();
  if (!paths.includes(STANDARD_INPUT)) void followChanges();
  void settings.adapter?.file.follow(clock, log, stop.signal);

  const api = new ApiServer({
    service: new BothApis({
      definitions: readings.service,
      rules: settings.adapter?.start(readings, clock),
      resources: new ResourceNames(),
      findPods: podsInFiles(source.store(POD)),
      clock,
    }),
    budget: readings.backends.limits.budget,
    telemetry,
  });
  const port = await api.listen({ host, port: settings.port });
  const probes =
    healthPort === undefined
      ? undefined
      : await startProbeServer({ host, port: healthPort, telemetry, notReady: () => [] });
  log.info({ address: host, port, healthPort: probes?.port }, "listening");

  return {
    async stop() {
      stop.abort();
      await api.close(5_000);
      await Promise.all([readings.cache.close(), probes?.close()]);
    },
  };
}
