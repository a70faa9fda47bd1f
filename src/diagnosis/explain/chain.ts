// The chain from the APIService to the ready pods, as far as it has been followed.
import type { Reporting } from "../../plans/trouble.js";
import type { TriggerSpec } from "../../resources/trigger.js";
import type { PodSpec } from "../../resources/workload.js";
import { PodSurvey } from "../pods.js";
import type { Server, ServerOptions } from "../server.js";
import { span } from "../span.js";
import type { ClusterOptions, UserCluster } from "../user-cluster.js";

export interface ExplainOptions extends ClusterOptions, ServerOptions {
  clusterObjectNamespace?: string;
  kedaNamespace?: string[];
}

export type LinkName =
  | "APIService"
  | "definition"
  | "credentials"
  | "controller"
  | "reading"
  | "HPA"
  | "wait"
  | "Jobs"
  | "pods"
  | "state";

export interface Link {
  link: LinkName;
  /**
   * `warning` is for a link that works, but likely not as its owner expects. `unchecked` is for what this user may
   * not see, and says nothing against the link.
   */
  state: "ok" | "warning" | "unchecked" | "broken";
  details: string[];
  remedy?: string;
  /** When a broken link broke, if that is known. */
  since?: string;
}

/** The object whose definition the chain has reached. */
interface Subject {
  status?: Reporting;
  triggers?: readonly TriggerSpec[];
  podSpec?: () => Promise<PodSpec | undefined>;
  isAsleep?: () => Promise<boolean>;
}

/** Thrown at the first link that is broken. */
export class BrokenLink extends Error {
  readonly found: Link;

  constructor(
    link: LinkName,
    details: string | string[],
    remedy: string,
    /** `wasRefused`: the backend answered, and a wrong login may be why it gave no value. */
    readonly facts: { since?: string; wasRefused?: boolean } = {},
  ) {
    super(remedy);
    this.found = { link, state: "broken", details: [details].flat(), remedy };
  }
}

export class Chain {
  readonly links: Link[] = [];
  readonly pods: PodSurvey;
  subject: Subject = {};

  constructor(
    readonly cluster: UserCluster,
    readonly namespace: string,
    readonly server: Server,
    readonly flags: ExplainOptions,
  ) {
    this.pods = new PodSurvey(cluster, namespace);
  }

  ok(link: LinkName, ...details: string[]): void {
    this.links.push({ link, state: "ok", details });
  }

  warning(link: LinkName, details: string[], remedy: string): void {
    this.links.push({ link, state: "warning", details, remedy });
  }

  unchecked(link: LinkName, ...details: string[]): void {
    this.links.push({ link, state: "unchecked", details });
  }

  /** Such as `3 s ago`. */
  ago(time: string | undefined): string {
    const ms = this.cluster.now() - Date.parse(time ?? "");
    return Number.isNaN(ms) ? "at an unknown time" : `${span(ms)} ago`;
  }
}
