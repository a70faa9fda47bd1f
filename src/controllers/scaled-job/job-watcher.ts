// Watches the Jobs and pods that carry the ScaledJob label, and keeps only what decisions use.
import type { Informer } from "../../kube/informer.js";
import type { Index } from "../../kube/store.js";
import {
  type JobFacts,
  jobFacts,
  type JobSnapshot,
  type Member,
  type PodFacts,
  podFacts,
} from "../../plans/scaled-job/jobs.js";
import { recordedJobNumber } from "../../plans/scaled-job/numbering.js";
import { jobNamePrefix, sequenceOf } from "../../plans/scaled-job/template.js";
import { JOB, POD, SCALED_JOB } from "../../resources/kinds.js";
import { SCALED_JOB_LABEL } from "../../resources/names.js";
import { keyOf } from "../../resources/object.js";
import type { ScaledJob } from "../../resources/scaled-job.js";
import type { Context } from "../context.js";

export class JobWatcher {
  readonly jobs: Informer<JobFacts>;
  readonly pods: Informer<PodFacts>;
  readonly #jobsByScaledJob: Index<JobFacts>;
  readonly #podsByJob: Index<PodFacts>;
  readonly #marks = new Map<string, Pick<JobSnapshot, "sequence" | "changedAt">>();

  constructor({ cluster, namespaces, source, clock, quotas, manager }: Context) {
    const scaledJobs = source.store(SCALED_JOB);
    const labelled = { namespaces, labelSelector: SCALED_JOB_LABEL };
    this.jobs = cluster.inform<JobFacts>({ ...labelled, kind: JOB, project: jobFacts });
    this.pods = cluster.inform<PodFacts>({ ...labelled, kind: POD, project: podFacts });
    this.#jobsByScaledJob = this.jobs.index(({ scaledJob }) => scaledJob);
    this.#podsByJob = this.pods.index(({ ownerUid }) => ownerUid);

    const mark = (before: Member | undefined, after: Member | undefined): void => {
      const { scaledJob: key, metadata } = (after ?? before) as Member;
      const scaledJob = scaledJobs.byKey(key);
      if (!scaledJob) return;
      const sequence = Math.max(
        this.#marks.get(key)?.sequence ?? 0,
        sequenceOf(jobNamePrefix(scaledJob), metadata.name),
      );
      this.#marks.set(key, { sequence, changedAt: clock.monotonic() });
    };
    this.jobs.onChange(mark);
    this.pods.onChange(mark);
    // A quota shows its use, and another member may be waiting for the room of a Job that has ended.
    this.jobs.onChange((before, after) => {
      const [ran, runs] = [before, after].map((job) => job !== undefined && !job.finished);
      const key = (after ?? before)?.scaledJob ?? "";
      if (ran !== runs && quotas.hasMember(SCALED_JOB, key)) manager.enqueue(SCALED_JOB, key);
    });
    scaledJobs.onChange((before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.#marks.delete(keyOf(before));
    });
  }

  /** A snapshot: it stays as it is while the watches move on. */
  snapshot(scaledJob: ScaledJob): JobSnapshot {
    const jobs = this.#jobsByScaledJob.get(keyOf(scaledJob));
    const { sequence = 0, changedAt = -Infinity } = this.#marks.get(keyOf(scaledJob)) ?? {};
    const prefix = jobNamePrefix(scaledJob);
    const shown = jobs.reduce(
      (highest, { metadata }) => Math.max(highest, sequenceOf(prefix, metadata.name)),
      recordedJobNumber(scaledJob.status),
    );
    const pods = new Map(
      jobs
        .filter(({ finished }) => !finished)
        .map((job) => [job, this.#podsByJob.get(job.metadata.uid ?? "")]),
    );
    return {
      jobs,
      podsOf: this.pods.current(scaledJob.metadata.namespace) ? (job) => pods.get(job) ?? [] : undefined,
      sequence: Math.max(sequence, shown),
      isSequencePrivate: sequence > shown,
      changedAt,
    };
  }
}
