// Looks up a ScaledObject's workload, its HPAs, and the neighbours that admission judges it against.
import { messageOf } from "../../../scalers/contract/index.js";
import { describeProblems } from "../../../scalers/contract/problem.js";
import { hasStatus } from "../../kube/errors.js";
import type { Index } from "../../kube/store.js";
import type { ScaleTarget } from "../../kube/workloads.js";
import { checkFailed, condition } from "../../plans/conditions.js";
import { mayHaveMarks } from "../../plans/scaled-object/busy-pods.js";
import type { Seen, Target } from "../../plans/scaled-object/types.js";
import type { Hpa, ScaleTargetRef } from "../../resources/hpa.js";
import { groupOf, HPA, LIMIT_RANGE, pathOf, SCALED_OBJECT } from "../../resources/kinds.js";
import type { Manifest } from "../../resources/object.js";
import { targetKeyOf } from "../../resources/scale-target.js";
import { hpaNameOf, type ScaledObjectSpec } from "../../resources/scaled-object.js";
import type { Workload } from "../../resources/workload.js";
import { admit, type LimitRange, type Others } from "../../rules/admission.js";
import type { Context } from "../context.js";
import { postponed } from "../runtime/gateway.js";
import { isRefusal, isReportable } from "../runtime/object-writer.js";
import { Hpas } from "./hpas.js";
import { type Count, type CountMemory, ReplicaCounts } from "./replica-counts.js";
import type { Writer } from "./writes.js";

interface Found extends Pick<Seen, "target" | "refusal" | "hpa" | "ownedHpas"> {
  /** Absent if the count is a remembered one. */
  scale?: ScaleTarget;
}

export class Targets {
  readonly hpas: Hpas;
  readonly counts: ReplicaCounts;
  readonly #byTarget: Index<Manifest>;

  constructor(private readonly context: Context) {
    this.hpas = new Hpas(context.cluster, context.namespaces, context.memoryBudgetBytes);
    this.counts = new ReplicaCounts(context.cluster, context.namespaces !== undefined);
    this.#byTarget = context.source.store(SCALED_OBJECT).index(targetKeyOf);
  }

  async find(writer: Writer, spec: ScaledObjectSpec | undefined, memory: CountMemory): Promise<Found> {
    if (!spec) return { ownedHpas: [] };
    const { object, namespace, name } = writer;
    const isDeleted = object.metadata.deletionTimestamp !== undefined;
    const written = spec.scaleTargetRef;
    // Busy pods are found by the selector in `/scale`, which is not remembered.
    let count =
      isDeleted || mayHaveMarks(object) ? undefined : this.counts.recall(memory, targetKeyOf(object));
    let scale: ScaleTarget | undefined;
    try {
      count ??= scale = await this.#readScale(writer, written, memory);
    } catch (error) {
      if (!(isDeleted ? isRefusal(error) : isReportable(error))) throw error;
      const refusal = hasStatus(error, 404)
        ? checkFailed(SCALED_OBJECT.kind, messageOf(error))
        : condition("Ready", false, "ErrorGettingCurrentReplicas", messageOf(error));
      return { refusal, ownedHpas: [] };
    }
    // The HPA controller ignores the version, so it stays as written, and an HPA that KEDA made needs no change.
    const { apiVersion } =
      groupOf(written.apiVersion) === groupOf(count.kind.apiVersion) ? written : count.kind;
    const kept = this.hpas.informer.get(namespace, hpaNameOf(name, spec));
    const hpa = kept?.isPartial
      ? await writer.read((client, options) =>
          client.find<Hpa>(pathOf(HPA, namespace, kept.metadata.name), options),
        )
      : kept;
    const problems = isDeleted ? [] : await admit(object, spec, this.#neighbours(writer, spec, count, hpa));
    return {
      scale,
      target: { kind: { ...count.kind, apiVersion }, name: written.name, replicas: count.replicas },
      refusal: problems.length > 0 ? checkFailed(SCALED_OBJECT.kind, describeProblems(problems)) : undefined,
      hpa,
      ownedHpas: this.hpas.ownedBy(object),
    };
  }

  /** Reads live what was remembered. If that is out of date, the run starts again from what is there now. */
  async confirm(writer: Writer, { kind, name, replicas }: Target, memory: CountMemory): Promise<ScaleTarget> {
    const scale = await this.#readScale(writer, { ...kind, name }, memory).catch((error: unknown) => {
      if (!isReportable(error)) throw error;
    });
    if (scale?.replicas !== replicas) throw postponed("the workload has changed");
    return scale;
  }

  #readScale(writer: Writer, target: ScaleTargetRef, memory: CountMemory): Promise<ScaleTarget> {
    return this.counts.read(memory, targetKeyOf(writer.object), () =>
      writer.read((_, options) => this.context.source.workloads.scaleOf(writer.namespace, target, options)),
    );
  }

  #neighbours(writer: Writer, spec: ScaledObjectSpec, { kind }: Count, named: Hpa | undefined): Others {
    const { object, namespace } = writer;
    const key = targetKeyOf(object);
    return {
      hpas: [...this.hpas.onTarget(key), ...(named ? [named] : [])],
      scaledObjects: this.#byTarget.get(key),
      requests: () =>
        writer.read(async (client, options) => {
          const [workload, limitRanges] = await Promise.all([
            client.find<Workload>(pathOf(kind, namespace, spec.scaleTargetRef.name), options),
            client.list<LimitRange>(pathOf(LIMIT_RANGE, namespace), options),
          ]);
          return { pod: workload?.spec?.template?.spec ?? {}, limitRanges };
        }),
    };
  }
}
