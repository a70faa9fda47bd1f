// Whether an empty answer means that there is no work, or that nobody is reporting it.
import { z } from "zod";
import { messageOf, type ReadContext } from "../../contract/index.js";
import { listOf } from "../http/answers.js";
import type { HttpApi } from "../http/api.js";
import { seriesIn } from "../http/prometheus-answer.js";
import type { Selector, Step } from "./selectors.js";
import {
  isSameTarget,
  matcherFor,
  mayBeSameTarget,
  speaksFor,
  type Target,
  TARGET_LABELS,
  targetOf,
} from "./targets.js";

/** The targets that have had series for a selector. */
interface Producers {
  targets: Target[];
  /** The first word of the metric's name, such as `redis`. */
  exporter?: string;
  /** How far back they were found. */
  seconds: number;
  /** False if the list of series was cut off. */
  isWhole: boolean;
  askedAt: number;
}

/** What has been found out since the query last had a value. */
export interface Findings {
  doubt?: string;
  askedAt?: number;
  /** By selector. */
  producers?: Map<string, Producers>;
}

const VERDICT_MS = 30_000;
const PRODUCERS_MS = 10 * 60_000;
const HOUR_S = 3_600;
/** Recent producers come first, so that long-gone ones neither vouch for a series nor crowd the others out. */
const LOOKBACKS_S = [HOUR_S, 31 * 86_400];
const MOST_SERIES = 200;
const MOST_SELECTORS = 20;
/** In one question, whose URL names each. */
const MOST_TARGETS = 40;

const seriesList = z.object({ data: listOf(z.record(z.string(), z.string())).nullable() });

const areAny = (producers: Target[], isLike: typeof isSameTarget, targets: Target[]): boolean =>
  targets.some((target) => producers.some((producer) => isLike(producer, target)));

class Inquiry {
  constructor(
    private readonly api: HttpApi,
    /** The trigger's own request, whose tenant and other parameters each question repeats. */
    private readonly url: string,
    private readonly known: NonNullable<Findings["producers"]>,
    private readonly now: number,
  ) {
    for (const [selector, { askedAt }] of known) if (now - askedAt >= PRODUCERS_MS) known.delete(selector);
  }

  async doubtAbout(selector: Selector): Promise<string | undefined> {
    const { text, broad, input } = selector;
    const isDown = `a target that produced ${text} is down`;
    // The series that remain are evidence enough where the server refuses to say more.
    if (await this.#hasSeries(input))
      return (await this.#lacksSome(selector).catch(() => false)) ? isDown : undefined;
    if (input !== text && (await this.#hasSeries(text))) return `${input} has too few samples in its range`;
    // The server writes this itself, and only while an alert is active.
    if (/^ALERTS\b/.test(text)) return undefined;

    const own = await this.#producersOf(text);
    const producers = own.targets.length > 0 ? own : await this.#producersOf(broad);
    if (producers.targets.length === 0) return `the server has no record of ${broad}; check its spelling`;
    if (!producers.targets.some(({ job }) => job))
      return `${text} has no series, and no job label to find its targets by`;

    const { up, down } = await this.#healthOf(producers);
    if (await this.#areAnyOf(down, own, selector)) return isDown;
    if (await this.#isVouchedFor(producers, up)) return undefined;
    // Where these labels never occurred, a target that is down matters only if no other is up.
    return areAny(producers.targets, mayBeSameTarget, down)
      ? isDown
      : `the targets that produced ${text} are gone`;
  }

  async faultOf({ test, fault }: Step): Promise<string | undefined> {
    return (await this.#query(test)).length > 0 ? fault : undefined;
  }

  /** Whether the work may be on a target that is down, while the idle ones still report. */
  async #lacksSome(selector: Selector): Promise<boolean> {
    const found = await this.#producersOf(selector.text, [HOUR_S]).catch(() =>
      // A server that cannot list them is not asked again for each verdict.
      this.#keep(selector.text, { targets: [], seconds: HOUR_S, isWhole: true, askedAt: this.now }),
    );
    const producers = { ...found, targets: found.targets.filter(({ job, instance }) => job && instance) };
    if (producers.targets.length === 0) return false;
    const { down } = await this.#healthOf(producers, ` unless on (job, instance) ${selector.text}`);
    return this.#areAnyOf(down, producers, selector);
  }

  /** An exporter that cannot reach what it reports on is `up`, and by convention says so as in `redis_up 0`. */
  async #healthOf({ targets, exporter }: Producers, filter = ""): Promise<Record<"up" | "down", Target[]>> {
    const names = exporter ? [`${exporter}_up`, "up"] : ["up"];
    const health = names.map((name) => `${name}{${matcherFor("job", targets)}}`).join(" or ");
    const found = await this.#query(`min by (${TARGET_LABELS.join()}) (${health})${filter}`);
    const having = (wanted: number): Target[] =>
      found.filter(({ value }) => value === wanted).map(({ labels }) => targetOf(labels));
    return { up: having(1), down: having(0) };
  }

  async #areAnyOf(down: Target[], producers: Producers, selector: Selector): Promise<boolean> {
    if (areAny(producers.targets, mayBeSameTarget, down)) return true;
    if (producers.isWhole || down.length === 0) return false;
    const ofDown = selector.narrowed(matcherFor("instance", down.slice(0, MOST_TARGETS)));
    return areAny((await this.#producersOf(ofDown, [producers.seconds])).targets, mayBeSameTarget, down);
  }

  async #isVouchedFor({ targets, seconds }: Producers, up: Target[]): Promise<boolean> {
    if (areAny(targets, speaksFor, up)) return true;
    const some = targets.filter(({ instance }) => instance).slice(0, MOST_TARGETS);
    if (some.length === 0 || up.length === 0) return false;
    // The series of kube-state-metrics and the like name other pods. Only `up` tells whose they were.
    const scraped = await this.#producersOf(
      `up{${matcherFor("job", some)},${matcherFor("instance", some)}}`,
      [seconds],
    );
    const origins = some
      .filter((producer) => !areAny([producer], isSameTarget, scraped.targets))
      .flatMap((producer) => scraped.targets.filter((target) => mayBeSameTarget(producer, target)));
    return areAny(origins, speaksFor, up);
  }

  async #query(query: string): Promise<{ value: number; labels: Record<string, string> }[]> {
    const response = await this.api.send({ url: this.url, search: { query } });
    const found = seriesIn(response.url, response, "Prometheus");
    return found.map(({ metric, value }) => ({ labels: metric, value: Number(value?.[1]) }));
  }

  async #hasSeries(expression: string): Promise<boolean> {
    return (await this.#query(`count(${expression})`)).length > 0;
  }

  async #producersOf(selector: string, lookbacks = LOOKBACKS_S): Promise<Producers> {
    const [seconds = HOUR_S, ...longer] = lookbacks;
    const producers =
      this.known.get(`${seconds} ${selector}`) ?? this.#keep(selector, await this.#list(selector, seconds));
    return producers.targets.length > 0 || longer.length === 0
      ? producers
      : this.#producersOf(selector, longer);
  }

  #keep(selector: string, producers: Producers): Producers {
    this.known.set(`${producers.seconds} ${selector}`, producers);
    return producers;
  }

  async #list(selector: string, seconds: number): Promise<Producers> {
    const url = new URL(this.url);
    url.pathname = url.pathname.replace(/query$/, "series");
    url.searchParams.delete("query");
    const end = Math.ceil(this.now / 1000);
    const search = { "match[]": selector, start: end - seconds, end, limit: MOST_SERIES };
    const series = (await this.api.json(seriesList, { url: url.href, search })).data ?? [];
    const targets = series.slice(0, MOST_SERIES).map(targetOf);
    return {
      targets: [...new Map(targets.map((target) => [JSON.stringify(target), target])).values()],
      exporter: /^[a-z]+(?=_)/i.exec(series[0]?.__name__ ?? "")?.[0],
      seconds,
      isWhole: series.length < MOST_SERIES,
      askedAt: this.now,
    };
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
  const { partsOf } = await import("./selectors.js");
  const { selectors, steps } = partsOf(new URL(url).searchParams.get("query") ?? "");
  if (selectors.length > MOST_SELECTORS)
    return (findings.doubt = `it has over ${MOST_SELECTORS} selectors, too many to ask why`);
  findings.producers ??= new Map();
  const inquiry = new Inquiry(api, url, findings.producers, now);
  try {
    let doubt: string | undefined;
    for (const selector of selectors) doubt ??= await inquiry.doubtAbout(selector);
    for (const step of steps.slice(0, MOST_SELECTORS)) doubt ??= await inquiry.faultOf(step);
    context.signal.throwIfAborted();
    return (findings.doubt = doubt);
  } catch (error) {
    context.signal.throwIfAborted();
    return (findings.doubt = `the server did not say why: ${messageOf(error)}`);
  }
}
