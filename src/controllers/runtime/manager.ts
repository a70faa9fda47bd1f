// Runs the controllers while this process leads, in the namespaces that KEDA does not run.
import { setMaxListeners } from "node:events";
import { Counter } from "prom-client";
import { waitAtMost } from "../../base/clock.js";
import type { ClusterSource } from "../../sources/cluster-source.js";
import type { Cluster } from "../../kube/cluster.js";
import { Elector, type LeaseSettings } from "../../kube/lease.js";
import { type Kind, SCALED_JOB, SCALED_OBJECT } from "../../resources/kinds.js";
import { LEFT_TO_KEDA } from "../../resources/names.js";
import { objectKey } from "../../resources/object.js";
import { registerFlag } from "../../telemetry/scraped.js";
import type { Telemetry } from "../../telemetry/telemetry.js";
import { Controller, type Controlled } from "./controller.js";
import { DryRunReport } from "./dry-run.js";
import { EventRecorder } from "./events.js";
import { Gateway, type WriteGate } from "./gateway.js";
import type { Tools } from "./guarded-writer.js";
import { KedaPresence } from "./keda-presence.js";
import { Ownership } from "./ownership.js";

const SCALED_KINDS = [SCALED_OBJECT, SCALED_JOB];

export interface ManagerOptions {
  cluster: Cluster;
  source: ClusterSource;
  telemetry: Telemetry;
  lease: LeaseSettings;
  /** Takes no Lease, runs beside KEDA, and logs each write in place of making it. */
  dryRun?: boolean;
  /** Where KEDA's Lease counts without an access review, besides the namespace `keda`. */
  kedaNamespace?: readonly string[];
  leftToKeda: readonly string[];
  onStatusWritten?: Tools["onStatusWritten"];
  /** Writes what must not be lost when the Lease is given up. */
  beforeRelease?(): Promise<void>;
}

/** The next leader waits for both at a graceful stop. */
const FINISH_RUNS_MS = 500;
const LAST_WRITES_MS = 3_000;

export class Manager {
  readonly gateway: Gateway;
  /** By the name of their kind. */
  readonly #controllers = new Map<string, Controller>();
  readonly #stop = new AbortController();
  #election?: { elector: Elector; ownership: Ownership; ended: Promise<void> };
  #term: AbortController | undefined;
  #stopping = false;

  constructor(private readonly options: ManagerOptions) {
    this.gateway = new Gateway(options.cluster.client, options.dryRun ?? false, options.telemetry);
  }

  /** `objects` is only for a kind that the source does not hold. */
  start(kinds: readonly (Omit<Controlled, "objects"> & Partial<Controlled>)[]): void {
    const { cluster, source, telemetry, lease, dryRun, kedaNamespace, leftToKeda, onStatusWritten } =
      this.options;
    const { gateway } = this;
    const tools = { gateway, events: new EventRecorder(gateway, telemetry), telemetry, onStatusWritten };
    const runs = this.#registerMetrics();
    const report = dryRun ? new DryRunReport(telemetry, this.#stop.signal) : undefined;
    for (const { kind, objects = source.store(kind), ...rest } of kinds) {
      const onRun = SCALED_KINDS.includes(kind) ? report?.follow(kind, objects) : undefined;
      this.#controllers.set(kind.kind, new Controller({ kind, objects, onRun, ...rest }, tools, runs));
    }

    if (dryRun) return this.#beginTerm();
    const keda = new KedaPresence(cluster, telemetry, {
      trusted: kedaNamespace,
      ownLease: objectKey(lease.namespace, lease.name),
      namespacesInUse: () =>
        SCALED_KINDS.flatMap((kind) => source.store(kind).values()).map(
          ({ metadata }) => metadata.namespace ?? "",
        ),
    });
    const ownership = new Ownership(keda, leftToKeda, telemetry);
    const candidate = {
      wantsToLead: (): boolean => {
        ownership.report();
        // A leader rides out a brief gap in its watches, while a replica that cannot see does not take over.
        return !ownership.everywhere && (!!this.#term || (keda.known && source.awaited.length === 0));
      },
      onChange: (leading: boolean): void => (leading ? this.#beginTerm() : this.#endTerm()),
    };
    const annotations = { [LEFT_TO_KEDA]: leftToKeda.join() || undefined };
    const elector = new Elector(cluster.client, { ...lease, annotations }, candidate, telemetry);
    this.#election = { elector, ownership, ended: elector.run(this.#stop.signal) };
  }

  /** Whether another replica holds the Lease. */
  get following(): boolean {
    return this.#election?.elector.following ?? false;
  }

  /** Whether this replica acts on such objects now. A dry run does not. */
  runs(kind: Kind, namespace: string | undefined): boolean {
    return this.gateFor(kind, namespace) !== undefined;
  }

  /** The right to write on behalf of such objects outside a run, while this replica acts on them. */
  gateFor(kind: Kind, namespace: string | undefined): WriteGate | undefined {
    const gate = this.#election && this.#term && this.#gate(this.#term.signal, kind, namespace);
    return gate?.whyClosed() ? undefined : gate;
  }

  /** Whether such objects are this installation's to run, whichever replica leads. */
  owns(kind: Kind, namespace: string | undefined): boolean {
    return !!this.#election && !this.#election.ownership.whyNotWrite(kind, namespace);
  }

  /** Starts a run, if this replica leads. */
  enqueue({ kind }: Kind, key: string): void {
    this.#controllers.get(kind)?.enqueue(key);
  }

  /** The same, and the run writes any detail of status at once. */
  refresh({ kind }: Kind, key: string): void {
    this.#controllers.get(kind)?.refresh(key);
  }

  /** No write leaves after the term ends, so the Lease can be released without waiting for reads of backends. */
  async stop(): Promise<void> {
    const { clock } = this.options.telemetry;
    this.#stopping = true;
    if (this.#term) {
      // A write that is under way may get through, and then belongs in the history.
      await waitAtMost(clock, FINISH_RUNS_MS, this.#stopControllers());
      await waitAtMost(clock, LAST_WRITES_MS, Promise.allSettled([this.options.beforeRelease?.()]));
    }
    this.#endTerm();
    this.#stop.abort();
    await this.#election?.ended;
  }

  #gate(signal: AbortSignal, kind: Kind, namespace: string | undefined): WriteGate {
    return {
      signal,
      whyClosed: () => (signal.aborted ? "the term has ended" : this.#whyNotWrite(kind, namespace)),
    };
  }

  #whyNotWrite(kind: Kind, namespace: string | undefined): string | undefined {
    if (!this.#election)
      return this.options.leftToKeda.includes(namespace ?? "") ? "the namespace is left to KEDA" : undefined;
    const { elector, ownership } = this.#election;
    return elector.leading ? ownership.whyNotWrite(kind, namespace) : "the Lease's deadline has passed";
  }

  #beginTerm(): void {
    if (this.#stopping) return;
    const { signal } = (this.#term = new AbortController());
    setMaxListeners(0, signal);
    for (const controller of this.#controllers.values())
      controller.start((kind, namespace) => this.#gate(signal, kind, namespace));
  }

  #endTerm(): void {
    this.#term?.abort();
    this.#term = undefined;
    void this.#stopControllers();
  }

  #stopControllers(): Promise<unknown> {
    return Promise.allSettled([...this.#controllers.values()].map((controller) => controller.stop()));
  }

  #registerMetrics(): Counter<"kind" | "result"> {
    const { registry } = this.options.telemetry;
    const isLeading = (): boolean => this.#election?.elector.leading ?? false;
    registerFlag(registry, "plimsoll_leader", "1 while this replica holds the Lease.", isLeading);
    const standby = "1 while the controllers stand by everywhere for KEDA's operator.";
    registerFlag(
      registry,
      "plimsoll_standby",
      standby,
      () => this.#election?.ownership.standsBy === "everywhere",
    );
    return new Counter({
      name: "plimsoll_reconciles_total",
      help: "Runs of the controllers, polls included.",
      labelNames: ["kind", "result"],
      registers: [registry],
    });
  }
}
