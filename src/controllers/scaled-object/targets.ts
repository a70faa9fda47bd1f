// Looks up a ScaledObject's workload, its HPAs, and the neighbours that admission judges it against.
import { messageOf } from "../../../scalers/contract/index.js";
import { describeProblems } from "../../../scalers/contract/problem.js";
import { hasStatus } from "../../kube/errors.js";
import type { Index, Store } from "../../kube/store.js";
import type { ScaleTarget } from "../../kube/workloads.js";
import { checkFailed, condition } from "../../plans/conditions.js";
import { mayHaveMarks } from "../../plans/scaled-object/busy-pods.js";
import type { Observed, Target } from "../../plans/scaled-object/types.js";
import { busyPodsMetric } from "../../resources/annotations.js";
import type { Hpa, ScaleTargetRef } from "../../resources/hpa.js";
import { groupOf, HPA, LIMIT_RANGE, SCALED_OBJECT } from "../../resources/kinds.js";
import { controllerOf, type Manifest } from "../../resources/object.js";
import { formerTargetOf, targetKey, targetKeyOf } from "../../resources/scale-target.js";
import { hpaNameOf, type ScaledObject, type ScaledObjectSpec } from "../../resources/scaled-object.js";
import type { Workload } from "../../resources/workload.js";
import { admit, type LimitRange, type Others } from "../../rules/admission.js";
import type { Context } from "../context.js";
import { Postponed } from "../runtime/gateway.js";
import { findLive, isRefusal, isReportable, listLive } from "../runtime/object-writer.js";
import type { KeptHpa } from "./hpas.js";
import { ReplicaCounts } from "./replica-counts.js";
import type { Writer } from "./writes.js";

/** The reason of a refusal for a workload that may well be there. */
export const UNREADABLE = "ErrorGettingCurrentReplicas";

interface Found extends Pick<Observed, "target" | "refusal" | "hpa" | "ownedHpas"> {
  /** Absent if the count is a remembered one. */
  scale?: ScaleTarget;
}

export class Targets {
  /** By the UID of their owner. */
  readonly ownedHpas: Index<Hpa>;
  readonly counts: ReplicaCounts;
  readonly #hpasByTarget: Index<Hpa>;
  readonly #byTarget: Index<Manifest>;

  constructor(
    private readonly context: Context,
    private readonly hpas: Store<KeptHpa>,
  ) {
    this.ownedHpas = hpas.index((hpa) => controllerOf(hpa)?.uid);
    this.#hpasByTarget = hpas.index(({ metadata, spec }) =>
      targetKey(metadata.namespace, spec.scaleTargetRef),
    );
    this.counts = new ReplicaCounts(context.cluster, context.namespaces !== undefined);
    this.#byTarget = context.source.store(SCALED_OBJECT).index(targetKeyOf);
  }

  async find(writer: Writer, spec: ScaledObjectSpec | undefined): Promise<Found> {
    if (!spec) return { ownedHpas: [] };
    const { object, namespace, name } = writer;
    const isDeleted = object.metadata.deletionTimestamp !== undefined;
    const written = spec.scaleTargetRef;
    // Busy pods are found by the selector in `/scale`, which is not remembered.
    let count = isDeleted || mayHaveMarks(object) ? undefined : this.counts.recall(targetKeyOf(object), name);
    let scale: ScaleTarget | undefined;
    try {
      count ??= scale = await this.#readScale(writer, written);
    } catch (error) {
      if (!(isDeleted ? isRefusal(error) : isReportable(error))) throw error;
      const refusal = hasStatus(error, 404)
        ? checkFailed(SCALED_OBJECT.kind, messageOf(error))
        : condition("Ready", false, UNREADABLE, messageOf(error));
      return { refusal, ownedHpas: [] };
    }
    // The HPA controller ignores the version, so it stays as written, and an HPA that KEDA made needs no change.
    const { apiVersion } = written;
    const isOtherVersion =
      apiVersion !== count.kind.apiVersion && groupOf(apiVersion) === groupOf(count.kind.apiVersion);
    const kind = isOtherVersion ? { ...count.kind, apiVersion } : count.kind;
    const kept = this.hpas.get(namespace, hpaNameOf(name, spec));
    const hpa = kept?.isPartial ? await findLive<Hpa>(writer, HPA, kept.metadata.name) : kept;
    const workload = (): Promise<Workload | undefined> => findLive(writer, count.kind, written.name);
    const problems = isDeleted ? [] : await admit(object, spec, this.#neighbours(writer, hpa), workload);
    return {
      scale,
      target: { kind, name: written.name, replicas: count.replicas },
      refusal: problems.length > 0 ? checkFailed(SCALED_OBJECT.kind, describeProblems(problems)) : undefined,
      hpa,
      ownedHpas: this.ownedHpas.get(object.metadata.uid ?? ""),
    };
  }

  /** The workload whose pods may still have this object's marks, unless another ScaledObject now keeps them. */
  formerlyMarked(object: ScaledObject): ScaleTargetRef | undefined {
    const former = mayHaveMarks(object) ? formerTargetOf(object) : undefined;
    const successors = former && this.#byTarget.get(targetKey(object.metadata.namespace, former));
    return successors?.some(busyPodsMetric) ? undefined : former;
  }

  /** Reads live what was remembered. If that is out of date, the run starts again from what is there now. */
  async confirm(writer: Writer, { kind, name, replicas }: Target): Promise<ScaleTarget> {
    const scale = await this.#readScale(writer, { ...kind, name }).catch((error: unknown) => {
      if (!isReportable(error)) throw error;
    });
    if (scale?.replicas !== replicas) throw new Postponed("the workload has changed");
    return scale;
  }

  #readScale(writer: Writer, target: ScaleTargetRef): Promise<ScaleTarget> {
    const readLive = (): Promise<ScaleTarget> =>
      writer.read((_, options) => this.context.source.workloads.scaleOf(writer.namespace, target, options));
    return this.counts.read(targetKeyOf(writer.object), readLive, writer.name);
  }

  #neighbours(writer: Writer, named: Hpa | undefined): Others {
    const key = targetKeyOf(writer.object);
    return {
      hpas: [...this.#hpasByTarget.get(key), ...(named ? [named] : [])],
      scaledObjects: this.#byTarget.get(key),
      limitRanges: () => listLive<LimitRange>(writer, LIMIT_RANGE),
    };
  }
}
