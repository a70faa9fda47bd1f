// Whether an empty answer means that there is no work, or that nobody is reporting it.
import { z } from "zod";
import { messageOf, type ReadContext } from "../../contract/index.js";
import { listOf } from "../http/answers.js";
import type { HttpApi } from "../http/api.js";
import { seriesIn } from "../http/prometheus-answer.js";
import type { Selector } from "./selectors.js";

type Labels = Readonly<Record<string, string | undefined>>;

/** What has been found out since the query last had a value. */
export interface Findings {
  doubt?: string;
  askedAt?: number;
  /** By selector. */
  producers?: Map<string, { targets: Labels[]; askedAt: number }>;
}

const VERDICT_MS = 30_000;
const PRODUCERS_MS = 10 * 60_000;
/** Recent producers come first, so that long-gone ones neither vouch for a series nor crowd the others out. */
const LOOKBACKS_S = [3_600, 31 * 86_400];
const MOST_SERIES = 200;
const MOST_SELECTORS = 20;

const seriesList = z.object({ data: listOf(z.record(z.string(), z.string())).nullable() });

/** The random parts of the name of a Deployment's or DaemonSet's pod. */
const GENERATED = /(-[b-df-hj-np-tv-z\d]{6,10})?-[b-df-hj-np-tv-z\d]{5}$/;
const workloadOf = ({ namespace, pod }: Labels): string | undefined =>
  pod && `${namespace}/${pod.replace(GENERATED, "")}`;

/** A recording rule's series may name only the job. */
const isSameTarget = (producer: Labels, target: Labels): boolean =>
  producer.job === target.job && (producer.instance ?? target.instance) === target.instance;

const isSameWorkload = (producer: Labels, target: Labels): boolean =>
  producer.job === target.job && producer.pod !== undefined && workloadOf(producer) === workloadOf(target);

class Inquiry {
  constructor(
    private readonly api: HttpApi,
    /** The trigger's own request, whose tenant and other parameters each question repeats. */
    private readonly url: string,
    private readonly known: NonNullable<Findings["producers"]>,
    private readonly now: number,
  ) {}

  async doubtAbout({ text, broad, input }: Selector): Promise<string | undefined> {
    if (await this.#hasSeries(input)) return undefined;
    if (input !== text && (await this.#hasSeries(text))) return `${input} has too few samples in its range`;

    const own = await this.#producersOf(text);
    const producers = own.length > 0 ? own : await this.#producersOf(broad);
    if (producers.length === 0) return `the server has no record of ${broad}; check its spelling`;

    const jobs = [...new Set(producers.flatMap(({ job }) => job ?? []))];
    if (jobs.length === 0) return `${text} has ended, and has no job label to find its targets by`;
    const ofJobs = jobs.map((job) => `up{job=${JSON.stringify(job)}}`).join(" or ");
    const targets = await this.#query(`max by (job, instance, namespace, pod) (${ofJobs})`);
    const areAny = (value: number, isLike: typeof isSameTarget): boolean =>
      targets.some(
        ({ labels, value: up }) => up === value && producers.some((producer) => isLike(producer, labels)),
      );
    const isVouchedFor = areAny(1, isSameTarget) || areAny(1, isSameWorkload);
    // Where these labels never occurred, a target that is down has nothing to do with them.
    if (areAny(0, isSameTarget) && (own.length > 0 || !isVouchedFor))
      return `a target that produced ${text} is down`;
    return isVouchedFor ? undefined : `the targets that produced ${text} are gone`;
  }

  async #query(query: string): Promise<{ value: number; labels: Labels }[]> {
    const response = await this.api.send({ url: this.url, search: { query } });
    const found = seriesIn(response.url, response, "Prometheus");
    return found.map(({ metric, value }) => ({ labels: metric, value: Number(value?.[1]) }));
  }

  async #hasSeries(expression: string): Promise<boolean> {
    return (await this.#query(`count(${expression})`)).length > 0;
  }

  async #producersOf(selector: string): Promise<Labels[]> {
    const known = this.known.get(selector);
    if (known && this.now - known.askedAt < PRODUCERS_MS) return known.targets;
    const url = new URL(this.url);
    url.pathname = url.pathname.replace(/query$/, "series");
    url.searchParams.delete("query");
    let targets: Labels[] = [];
    for (const seconds of LOOKBACKS_S) {
      const end = Math.ceil(this.now / 1000);
      const search = { "match[]": selector, start: end - seconds, end, limit: MOST_SERIES };
      const { data } = await this.api.json(seriesList, { url: url.href, search });
      targets = (data ?? [])
        .slice(0, MOST_SERIES)
        .map(({ job, instance, namespace, pod }) => ({ job, instance, namespace, pod }));
      if (targets.length > 0) break;
    }
    this.known.set(selector, { targets, askedAt: this.now });
    return targets;
  }
}

/** Why the empty answer to `url` may not mean 0, or `undefined` if there is evidence that it does. */
export async function doubtAboutEmpty(
  api: HttpApi,
  url: string,
  findings: Findings,
  context: ReadContext,
): Promise<string | undefined> {
  const now = context.now();
  if (now - (findings.askedAt ?? -Infinity) < VERDICT_MS) return findings.doubt;
  // Set first, so that a server which is too slow for these questions is not asked them on every read.
  Object.assign(findings, { askedAt: now, doubt: "the server did not say in time why" });
  const { selectorsIn } = await import("./selectors.js");
  const selectors = selectorsIn(new URL(url).searchParams.get("query") ?? "");
  if (selectors.length > MOST_SELECTORS)
    return (findings.doubt = `it has over ${MOST_SELECTORS} selectors, too many to ask why`);
  findings.producers ??= new Map();
  const inquiry = new Inquiry(api, url, findings.producers, now);
  try {
    let doubt: string | undefined;
    for (const selector of selectors) doubt ??= await inquiry.doubtAbout(selector);
    return (findings.doubt = doubt);
  } catch (error) {
    context.signal.throwIfAborted();
    return (findings.doubt = `the server did not say why: ${messageOf(error)}`);
  }
}
