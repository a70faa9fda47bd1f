// Two operators on the same objects would double every Job. This decides which namespaces' keda.sh objects are
// Plimsoll's, and reports those that are not.
import { type KedaOperator, namespacesOf, watches } from "../../kube/keda-operator.js";
import { EXTERNAL_METRIC, groupOf, type Kind } from "../../resources/kinds.js";
import { registerScraped } from "../../telemetry/scraped.js";
import type { Telemetry } from "../../telemetry/telemetry.js";
import type { KedaPresence } from "./keda-presence.js";

const OWN_GROUP = groupOf(EXTERNAL_METRIC.apiVersion);

/** How many namespaces a log line names. */
const MOST_NAMED = 50;

export class Ownership {
  /** As the last report found it. */
  standsBy: "everywhere" | "somewhere" | undefined;

  constructor(
    private readonly keda: Pick<KedaPresence, "known" | "operators">,
    private readonly leftToKeda: readonly string[],
    private readonly telemetry: Telemetry,
  ) {
    registerScraped(telemetry.registry, {
      name: "plimsoll_keda_namespaces",
      help: "Namespaces that are left to KEDA and that it runs, that it runs unasked, and that nobody runs.",
      points: () =>
        Object.entries(this.#namespacesByState()).map(([state, { length }]) => ({
          labels: { state },
          value: length,
        })),
    });
  }

  /** An operator that watches every namespace, and so leaves the controllers nothing to do. */
  get everywhere(): KedaOperator | undefined {
    return this.keda.operators.find((operator) => namespacesOf(operator, this.leftToKeda) === "all");
  }

  whyNotWrite({ apiVersion }: Kind, namespace: string | undefined): string | undefined {
    if (!this.keda.known || this.everywhere) return "KEDA may be running";
    if (groupOf(apiVersion) === OWN_GROUP) return undefined;
    // An operator also runs the cluster-wide kinds, unless it is a tenant's that has rights only at home.
    if (namespace === undefined) return this.#runsBeyondItsHome() ? "KEDA is running" : undefined;
    if (this.leftToKeda.includes(namespace)) return "the namespace is left to KEDA";
    return this.#isWatched(namespace) ? "KEDA watches the namespace" : undefined;
  }

  /** Call it often: the log shows a repeated warning every 30 s. */
  report(): void {
    const { log } = this.telemetry;
    const lease = this.everywhere?.lease;
    if (lease !== undefined) {
      const remedy = this.leftToKeda.length > 0 ? "Set its WATCH_NAMESPACE to --leave-to-keda." : undefined;
      log.warn(
        { lease, remedy },
        "KEDA's operator holds its Lease and watches every namespace; the controllers stand by and write nothing",
      );
    }
    const { standby, unattended } = this.#namespacesByState();
    if (standby.length > 0) {
      log.warn(
        { namespaces: standby.slice(0, MOST_NAMED) },
        "KEDA's operator watches namespaces that --leave-to-keda does not name; the controllers stand by there",
      );
    }
    if (unattended.length > 0) {
      log.warn(
        { namespaces: unattended.slice(0, MOST_NAMED) },
        "nothing runs these namespaces: --leave-to-keda names them, and no KEDA operator is seen to watch them",
      );
    }
    const standsBy = lease !== undefined ? "everywhere" : standby.length > 0 ? "somewhere" : undefined;
    if (this.standsBy && !standsBy) log.info({}, "the controllers no longer stand by for KEDA");
    this.standsBy = standsBy;
  }

  #isWatched(namespace: string): boolean {
    return this.keda.operators.some((operator) => watches(operator, namespace, this.leftToKeda));
  }

  #runsBeyondItsHome(): boolean {
    return this.keda.operators.some(
      ({ lease, namespaces }) =>
        typeof namespaces === "string" || namespaces.some((name) => !lease.startsWith(`${name}/`)),
    );
  }

  #namespacesByState(): Record<"left" | "standby" | "unattended", string[]> {
    const listed = this.keda.operators.flatMap(({ namespaces }) =>
      Array.isArray(namespaces) ? namespaces : [],
    );
    return {
      left: this.leftToKeda.filter((namespace) => this.#isWatched(namespace)),
      standby: [...new Set(listed)].filter((namespace) => !this.leftToKeda.includes(namespace)),
      unattended: this.keda.known ? this.leftToKeda.filter((namespace) => !this.#isWatched(namespace)) : [],
    };
  }
}
