// Answers an AdmissionReview by rendering the problems that the rules find.
import { isDeepStrictEqual } from "node:util";
import { Counter } from "prom-client";
import { z } from "zod";
import { isError, locateProblem, type Problem, problem } from "../../../scalers/contract/problem.js";
import { CpuTurns } from "../../base/cpu-turns.js";
import { FairQueue } from "../../base/fair-queue.js";
import { unreachableFloors } from "../../catalog/unreachable-floors.js";
import { annotationProblem } from "../../resources/annotations.js";
import { customResources } from "../../resources/custom-resources.js";
import { EXTERNAL_METRIC, type Kind, SCALED_JOB, SCALED_OBJECT } from "../../resources/kinds.js";
import type { Manifest } from "../../resources/object.js";
import { review } from "../../rules/review.js";
import type { Telemetry } from "../../telemetry/telemetry.js";
import { StatusError } from "../status.js";
import { neighboursOf, type Surroundings } from "./neighbours.js";

export interface ValidatorOptions {
  telemetry: Telemetry;
  surroundings(): Surroundings;
  /** The default is every namespace. */
  watchNamespaces?: readonly string[];
  leftToKeda: readonly string[];
  /** Whether the controllers run these keda.sh objects now. While KEDA does, Plimsoll refuses none. */
  runs(kind: Kind, namespace: string | undefined): boolean;
}

const manifest = z.looseObject({
  metadata: z.looseObject({ name: z.string(), namespace: z.string().optional() }),
});

const admissionReview = z.object({
  request: z.object({ uid: z.string(), object: manifest.nullish(), oldObject: manifest.nullish() }),
});

interface Verdict {
  refusals: Problem[];
  warnings: Problem[];
}

const PASSED: Verdict = { refusals: [], warnings: [] };
/** A review may read the workload and list the namespace's autoscalers. */
export const REVIEWS = { slots: 32, perNamespace: 16, guaranteed: 2 };
/** Short, so that the warning still arrives before kube-apiserver stops waiting. */
const LONGEST_WAIT_MS = 1_000;
const BUSY =
  "Plimsoll did not check this object, which waited behind this namespace's others; see its status";
const NOT_REVIEWED: Verdict = { refusals: [], warnings: [problem("unchecked", [], BUSY)] };
const MOST_SHOWN = 10;
const LATER_THAN_ANY = "9999";

const isKedas = ({ apiVersion }: Kind): boolean => apiVersion !== EXTERNAL_METRIC.apiVersion;

/** Another object may yet mend a broken reference, or a TriggerAuthentication that asks for too much. */
const canNeverRun = (found: Problem): boolean =>
  isError(found) && found.code !== "reference" && found.path.at(-1) !== "authenticationRef";

/** A warning travels in an HTTP header, so it must be one line. */
const render = (problems: readonly Problem[]): string[] =>
  [...new Set(problems.map((found) => locateProblem(found).replace(/\p{Cc}+/gu, " ")))].slice(0, MOST_SHOWN);

export class Validator {
  readonly #reviews: Counter<"result">;
  readonly #queue = new FairQueue(REVIEWS);
  readonly #turns: CpuTurns;

  constructor(private readonly options: ValidatorOptions) {
    this.#turns = new CpuTurns(options.telemetry.clock);
    this.#reviews = new Counter({
      name: "plimsoll_admission_reviews_total",
      help: "Objects that the webhook passed, warned about and refused.",
      labelNames: ["result"],
      registers: [options.telemetry.registry],
    });
  }

  async answer(body: unknown): Promise<object> {
    const request = admissionReview.safeParse(body).data?.request;
    if (!request) throw new StatusError(400, "the body is not an AdmissionReview");
    const { uid, object, oldObject } = request;
    const { refusals, warnings } = object ? await this.#judge(object, oldObject ?? undefined) : PASSED;
    const allowed = refusals.length === 0;
    this.#reviews.labels(!allowed ? "refused" : warnings.length > 0 ? "warned" : "passed").inc();
    const status = allowed ? undefined : { code: 400, message: render(refusals).join("\n") };
    return {
      apiVersion: "admission.k8s.io/v1",
      kind: "AdmissionReview",
      response: { uid, allowed, status, warnings: render(warnings) },
    };
  }

  async #judge(object: Manifest, old: Manifest | undefined): Promise<Verdict> {
    const { watchNamespaces, leftToKeda } = this.options;
    const { namespace, deletionTimestamp } = object.metadata;
    const kind = customResources.find((resource) => resource.kind === object.kind);
    if (!kind || deletionTimestamp) return PASSED;
    if (
      namespace &&
      (watchNamespaces?.includes(namespace) === false || (isKedas(kind) && leftToKeda.includes(namespace)))
    )
      return PASSED;

    // A pause, a label or the removal of a finalizer must work on any object, however broken.
    if (old && isDeepStrictEqual(old.spec, object.spec)) {
      const isScaled = kind.kind === SCALED_OBJECT.kind || kind.kind === SCALED_JOB.kind;
      const bad =
        isScaled &&
        this.options.runs(kind, namespace) &&
        !annotationProblem(old) &&
        annotationProblem(object);
      return bad ? { refusals: [bad], warnings: [] } : PASSED;
    }

    // Timestamps are whole seconds, and a newcomer must not tie with a rival made in the same one.
    const judged = old
      ? object
      : { ...object, metadata: { ...object.metadata, creationTimestamp: LATER_THAN_ANY } };
    return this.#inTurn(namespace ?? "", () => this.#review(judged, kind));
  }

  /** One namespace's flood of objects takes neither the thread nor the calls to the API server from the others. */
  async #inTurn(namespace: string, work: () => Promise<Verdict>): Promise<Verdict> {
    const patience = new AbortController();
    const { signal } = patience;
    const cancel = this.options.telemetry.clock.after(LONGEST_WAIT_MS, () => patience.abort());
    try {
      return await this.#queue.run(namespace, () => this.#turns.take(namespace).then(work), { signal });
    } catch (error) {
      if (signal.aborted && error === signal.reason) return NOT_REVIEWED;
      throw error;
    } finally {
      cancel();
    }
  }

  async #review(judged: Manifest, kind: Kind): Promise<Verdict> {
    const around = this.options.surroundings();
    let problems = await review(judged, await neighboursOf(judged, around, "watches"));
    // A watch may still show an HPA that was deleted a moment ago to make way for this object.
    if (problems.some(({ code }) => code === "conflict"))
      problems = await review(judged, await neighboursOf(judged, around, "lists"));
    const stored = (other: Kind): Manifest[] => around.source.store(other).values();
    const now = this.options.telemetry.clock.now();
    if (around.schedules) problems.push(...(await unreachableFloors(judged, around.schedules, stored, now)));

    const isOurs = !isKedas(kind) || this.options.runs(kind, judged.metadata.namespace);
    const refusals = isOurs ? problems.filter(canNeverRun) : [];
    const warnings = problems.filter((found) => found.severity !== "note" && !refusals.includes(found));
    return { refusals, warnings: warnings.sort((a, b) => Number(isError(b)) - Number(isError(a))) };
  }
}
