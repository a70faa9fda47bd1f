// Logs each change and appends it to its autoscaler's ScalingHistory. Like an Event, it never delays a decision.
import { messageOf } from "../../../scalers/contract/index.js";
import { hasStatus } from "../../kube/errors.js";
import { bounded, unrecorded } from "../../plans/history.js";
import { EXTERNAL_METRIC, HPA, type Kind, pathOf, SCALING_HISTORY } from "../../resources/kinds.js";
import { type KubeObject, objectKey } from "../../resources/object.js";
import {
  type Change,
  changesOf,
  historyNameOf,
  isOfHealth,
  MAX_CHANGES,
  type ScalingHistory,
} from "../../resources/scaling-history.js";
import type { Telemetry } from "../../telemetry/telemetry.js";
import type { WriteGate } from "../runtime/gateway.js";
import type { Manager } from "../runtime/manager.js";
import { WorkQueue } from "../runtime/work-queue.js";

/** What one autoscaler has yet to write. */
interface Unwritten {
  kind: Kind;
  namespace: string;
  name: string;
  uid: string;
  waiting: { change: Change; seenAt: number; isLogged: boolean }[];
}

/** A replica that does not lead keeps what it sees this long, which covers the gap between two leaders. */
const KEEP_MS = 120_000;
const LOOK_FOR_TERM_MS = 2_000;

/** An HPA of a user's own is Plimsoll's concern wherever its ExternalMetric is. */
export const governingKind = (kind: Kind): Kind => (kind === HPA ? EXTERNAL_METRIC : kind);

export class HistoryRecorder {
  readonly #unwritten = new Map<string, Unwritten>();
  readonly #queue: WorkQueue;

  constructor(
    private readonly manager: Pick<Manager, "gateway" | "gateFor" | "owns">,
    private readonly telemetry: Telemetry,
  ) {
    this.#queue = new WorkQueue(telemetry.clock, (key) => this.#write(key));
  }

  record(kind: Kind, { metadata }: KubeObject, change: Change): void {
    const { namespace = "", name, uid = "", deletionTimestamp } = metadata;
    if (!this.manager.owns(governingKind(kind), namespace)) return;
    const key = objectKey(namespace, uid);
    const pending = this.#unwritten.get(key) ?? { kind, namespace, name, uid, waiting: [] };
    const entry = { change: bounded(change), seenAt: this.telemetry.clock.monotonic(), isLogged: false };
    if (this.#gateFor(pending)) this.#log(pending, entry);
    // Its history is about to be collected with it.
    if (deletionTimestamp) return;
    pending.waiting = [...pending.waiting, entry].slice(-MAX_CHANGES);
    this.#unwritten.set(key, pending);
    this.#queue.add(key);
  }

  /** Tries once more, at once, to write all that waits. */
  flush(): Promise<void> {
    return this.#queue.stop((key) => this.#write(key));
  }

  #gateFor({ kind, namespace }: Unwritten): WriteGate | undefined {
    return this.manager.gateFor(governingKind(kind), namespace);
  }

  #log({ kind, namespace, name }: Unwritten, entry: Unwritten["waiting"][number]): void {
    if (entry.isLogged) return;
    entry.isLogged = true;
    const { time, message, ...change } = entry.change;
    this.telemetry.log.info(
      { kind: kind.kind, namespace, name, at: time, ...change, cause: message },
      isOfHealth(entry.change) ? change.reason.toLowerCase() : "scaled",
    );
  }

  /** A failure that may pass is left to the queue, which tries again. */
  async #write(key: string): Promise<number | undefined> {
    const pending = this.#unwritten.get(key);
    if (!pending) return undefined;
    const oldest = this.telemetry.clock.monotonic() - KEEP_MS;
    const sent = pending.waiting.filter(({ seenAt }) => seenAt > oldest);
    const gate = this.#gateFor(pending);
    if (!gate && sent.length > 0) return LOOK_FOR_TERM_MS;
    const done = pending.waiting;
    try {
      if (gate && sent.length > 0) await this.#append(gate, pending, sent);
    } catch (error) {
      if (!hasStatus(error, 400, 403, 404, 422)) throw error;
      const remedy = "Apply this release's CRDs and roles, unless a policy or a quota refuses it.";
      const fields = { namespace: pending.namespace, cause: messageOf(error), remedy };
      this.telemetry.log.warn(fields, "cannot write a ScalingHistory");
    }
    pending.waiting = pending.waiting.filter((entry) => !done.includes(entry));
    if (pending.waiting.length === 0) this.#unwritten.delete(key);
    return undefined;
  }

  /** Reads first and writes on that version, so neither a retry nor a second leader records a change twice. */
  async #append(gate: WriteGate, pending: Unwritten, entries: Unwritten["waiting"]): Promise<void> {
    const { gateway } = this.manager;
    const { kind, namespace, uid } = pending;
    const name = historyNameOf(kind.kind, pending.name);
    const path = pathOf(SCALING_HISTORY, namespace, name);
    const stored = await gateway.read(gate, namespace, (client, options) =>
      client.find<ScalingHistory>(path, options),
    );
    const earlier = changesOf(stored, uid);
    const news = unrecorded(
      earlier,
      entries.map(({ change }) => change),
    );
    if (news.length === 0) return;
    for (const entry of entries) if (news.includes(entry.change)) this.#log(pending, entry);

    const ownerReferences = [{ apiVersion: kind.apiVersion, kind: kind.kind, name: pending.name, uid }];
    const body = {
      apiVersion: SCALING_HISTORY.apiVersion,
      kind: SCALING_HISTORY.kind,
      metadata: { ...stored?.metadata, name, ownerReferences },
      spec: { changes: [...earlier, ...news].slice(-MAX_CHANGES) },
    };
    await gateway.write(
      gate,
      stored
        ? { method: "PUT", path, body }
        : { method: "POST", path: pathOf(SCALING_HISTORY, namespace), body },
    );
  }
}
