// Where each trigger's past values come from: its own query, the clock, or what Plimsoll or KEDA exported.
import { lookup } from "node:dns";
import { refusingLinkLocal } from "../../../scalers/contract/addresses.js";
import type { ConnectContext, Prepared, ReadContext } from "../../../scalers/contract/index.js";
import { prepareTrigger } from "../../../scalers/contract/prepare.js";
import { HttpConnection } from "../../../scalers/kit/http/connection.js";
import type { HttpEndpoint } from "../../../scalers/kit/http/scaler.js";
import { prometheus } from "../../../scalers/prometheus.js";
import type { Definition } from "../../catalog/definition.js";
import type { Binding, Trigger } from "../../catalog/trigger.js";
import { triggerPrefix } from "../../resources/names.js";
import type { ScaledObjectSpec } from "../../resources/scaled-object.js";
import { queryRange } from "./range-query.js";
import { type Progress, type Range, type Recording, timeOf } from "./range.js";
import { UsageError } from "../../base/usage-error.js";

export interface RecordingSettings {
  /** The server that scraped Plimsoll or KEDA. */
  prometheus?: string;
  allowLinkLocal?: boolean;
}

const MINUTE = 60_000;
/** An exported value is the last one read, however long ago. */
const STALE_SECONDS = 600;

/** Plimsoll's own gauge, from the replica that read last, or else KEDA's. */
export function exportedQuery(
  { namespace, name, spec }: Definition<ScaledObjectSpec>,
  index: number,
): string {
  const [inNamespace, named] = [JSON.stringify(namespace), JSON.stringify(name)];
  // By position, since the rest of the metric's name may come from a Secret.
  const metric = `metric=~"${triggerPrefix(index)}.*"`;
  const own = (gauge: string): string =>
    `plimsoll_metric_${gauge}{kind="ScaledObject",object_namespace=${inNamespace},name=${named},${metric}}`;
  const age = own("age_seconds");
  const newest = `${age} == scalar(min(${age})) < ${STALE_SECONDS + spec.pollingInterval}`;
  // Prometheus renames KEDA's `namespace` label if it adds the scraped pod's own.
  const keda = [`exported_namespace=${inNamespace}`, `exported_namespace="",namespace=${inNamespace}`]
    .map((where) => `keda_scaler_metrics_value{${where},scaledObject=${named},type!="scaledjob",${metric}}`)
    .join(" or ");
  // Plimsoll can export KEDA's gauge too, and that keeps its value through a failure.
  return `max(${own("value")} and (${newest}) unless ${own("failing")} == 1) or (max(${keda}) unless on() ${own("failing")})`;
}

async function fromClock(
  { scaler, endpoint, query }: Binding,
  range: Range,
  progress: Progress,
): Promise<Recording> {
  // The cron scaler uses nothing of these contexts but the time.
  const client = await scaler.connect(endpoint, {} as ConnectContext);
  const recording: Recording = [];
  let [minute, value] = [NaN, 0];
  for (let step = 0; step < range.steps; step++) {
    const now = timeOf(range, step);
    if (Math.floor(now / MINUTE) !== minute) {
      minute = Math.floor(now / MINUTE);
      progress("following a cron trigger", step / range.steps);
      value = (await scaler.read(client, query, { now: () => now } as ReadContext)).samples[0]?.value ?? 0;
    }
    recording.push(value);
  }
  return recording;
}

/** Fetches each series once, however many runs use it. */
export class Recordings {
  readonly #fetched = new Map<string, Promise<Recording>>();

  constructor(
    private readonly range: Range,
    private readonly settings: RecordingSettings,
    private readonly warn: (message: string) => void,
    private readonly progress: Progress,
  ) {}

  async of(
    definition: Definition<ScaledObjectSpec>,
    { spec, index, binding, error }: Trigger,
  ): Promise<Recording> {
    if (spec.type === "cron" || spec.type === "prometheus") {
      if (!binding) throw new Error(error.message || "its credentials must be in the files, as a Secret");
      return this.#once(binding.key, () =>
        spec.type === "cron" ? fromClock(binding, this.range, this.progress) : this.#query(binding),
      );
    }
    const serverAddress = this.settings.prometheus;
    if (serverAddress === undefined)
      throw new UsageError(
        "its backend keeps no history; give --prometheus URL, the server that scrapes Plimsoll or KEDA",
      );
    return this.#at(serverAddress, definition, exportedQuery(definition, index));
  }

  /** From `--prometheus`, or else from the server of the object's first prometheus trigger, with its credentials. */
  async ofQuery(definition: Definition<ScaledObjectSpec>, query: string): Promise<Recording> {
    if (this.settings.prometheus !== undefined) return this.#at(this.settings.prometheus, definition, query);
    const { binding } = definition.triggers.find(({ spec }) => spec.type === "prometheus") ?? {};
    if (!binding) throw new UsageError("give --prometheus URL, the server to ask");
    return this.#query(binding, query);
  }

  #at(serverAddress: string, definition: Definition<ScaledObjectSpec>, query: string): Promise<Recording> {
    const permissions = { podIdentity: false, linkLocal: this.settings.allowLinkLocal ?? false };
    const input = {
      namespace: definition.namespace,
      owner: definition.name,
      metadata: { serverAddress, query },
      auth: {},
      env: {},
    };
    return this.#once(query, () =>
      this.#query(prepareTrigger(prometheus, { ...input, series: "one" }, permissions)),
    );
  }

  #once(key: string, fetch: () => Promise<Recording>): Promise<Recording> {
    const recording = this.#fetched.get(key) ?? fetch();
    this.#fetched.set(key, recording);
    return recording;
  }

  /** Sends a prometheus trigger's own request, with its credentials and headers, as a range query. */
  async #query({ endpoint, query }: Prepared<unknown, unknown>, instead?: string): Promise<Recording> {
    const { server } = endpoint as HttpEndpoint<never>;
    const url = new URL((query as ReturnType<typeof prometheus.prepare>["query"]).url);
    url.pathname += "_range";
    if (instead !== undefined) url.searchParams.set("query", instead);
    const connection = new HttpConnection(
      server,
      this.settings.allowLinkLocal ? lookup : refusingLinkLocal(),
    );
    try {
      return await queryRange(connection, url.href, this.range, this.warn, this.progress);
    } finally {
      connection.close();
    }
  }
}
