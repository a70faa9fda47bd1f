// Kubernetes Events, on a best-effort basis: they never delay a decision.
import { LRUCache } from "lru-cache";
import { messageOf } from "../../../scalers/contract/index.js";
import { hasStatus } from "../../kube/errors.js";
import { FairQueue } from "../../base/fair-queue.js";
import { hashOf } from "../../base/hash.js";
import { EVENT, type Kind, pathOf } from "../../resources/kinds.js";
import { cutName } from "../../resources/names.js";
import type { KubeObject } from "../../resources/object.js";
import { rfc3339 } from "../../base/clock.js";
import type { Telemetry } from "../../telemetry/telemetry.js";
import type { Event } from "../../plans/step.js";
import type { Gateway, WriteGate } from "./gateway.js";

interface Series {
  name: string;
  count: number;
  sentAt: number;
}

type EventOn = Event & { involvedObject: { namespace?: string } };

const REPEAT_AFTER_MS = 60_000;
/** Past this many in all, only a namespace with few of its own may add to them. */
const MAX_WAITING = 1_000;
const FEW_WAITING = 50;

export class EventRecorder {
  readonly #series = new LRUCache<string, Series>({ max: 2_000 });
  readonly #queue = new FairQueue({ slots: 4 });

  constructor(
    private readonly gateway: Gateway,
    private readonly telemetry: Telemetry,
  ) {}

  /** A repeat raises the count of the first Event, at most once a minute. */
  record(gate: WriteGate, { apiVersion, kind }: Kind, { metadata }: KubeObject, event: Event): void {
    const { namespace = "", name: objectName, uid } = metadata;
    const { clock, log } = this.telemetry;
    const key = hashOf([uid, event]);
    const name = `${cutName(objectName, 200)}.${hashOf([key, clock.now()]).slice(0, 16)}`;
    const series = this.#series.get(key) ?? { name, count: 0, sentAt: -Infinity };
    this.#series.set(key, series);
    series.count++;
    const isFull = this.#queue.waiting >= MAX_WAITING && this.#queue.load(namespace).waiting >= FEW_WAITING;
    if (clock.monotonic() - series.sentAt < REPEAT_AFTER_MS || isFull) return;
    const isRepeat = series.sentAt !== -Infinity;
    series.sentAt = clock.monotonic();
    const involvedObject = { apiVersion, kind, namespace: metadata.namespace, name: objectName, uid };
    this.#queue
      .run(namespace, () => this.#send(gate, { involvedObject, ...event }, series, isRepeat))
      .catch((error: unknown) => {
        // A terminating namespace refuses Events too.
        const level =
          hasStatus(error, 403) && !error.causes.includes("NamespaceTerminating") ? "warn" : "debug";
        log[level]({ namespace, cause: messageOf(error) }, "cannot record an Event");
      });
  }

  async #send(gate: WriteGate, event: EventOn, series: Series, isRepeat: boolean): Promise<void> {
    const { namespace } = event.involvedObject;
    const now = rfc3339(this.gateway.client.now());
    const repeat = { count: series.count, lastTimestamp: now };
    try {
      const path = pathOf(EVENT, namespace, series.name);
      if (isRepeat) return await this.gateway.write(gate, { method: "PATCH", path, body: repeat });
    } catch (error) {
      // Events expire after an hour.
      if (!hasStatus(error, 404)) throw error;
    }
    const body = {
      metadata: { name: series.name },
      source: { component: "plimsoll" },
      firstTimestamp: now,
      ...repeat,
      ...event,
    };
    await this.gateway.write(gate, { method: "POST", path: pathOf(EVENT, namespace), body });
  }
}
