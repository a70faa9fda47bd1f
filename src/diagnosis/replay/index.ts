// `replay`: a ScaledObject from files, run over recorded values or over a simulated queue. It runs as written, once
// more as `--set` changes it, and once for each setting that `--tune` tries.
import { messageOf } from "../../../scalers/contract/index.js";
import { describeDefinition } from "../../catalog/definition.js";
import { Schedules } from "../../catalog/schedules.js";
import type { Trigger } from "../../catalog/trigger.js";
import { scaledObjects } from "../../resources/scaled-object.js";
import { backlogIndexOf, coveringMinimum, figuresIn } from "../../resources/target-wait.js";
import { loadFiles, quotaNotes } from "../from-files.js";
import { measuresBacklog, runClosedLoop, type Served } from "./closed-loop.js";
import { arrivalsByQuery, arrivalsInFile, isClosedLoop, loadOf, type LoadSettings, ratesOf } from "./load.js";
import { closedLoopNotes, notesOn } from "./notes.js";
import { runOpenLoop } from "./open-loop.js";
import { type Gap, gapsIn, type Progress, type Range, rangeOf, type Recording } from "./range.js";
import { Recordings, type RecordingSettings } from "./recordings.js";
import type { Counts, Scenario } from "./simulate.js";
import { type Totals, totalsOf } from "./totals.js";
import { bestOf, ON_TIME, targetWaitTrial, thresholdTrials, type Trial } from "./tune.js";
import {
  nameOf,
  type Variant,
  type Variants,
  type VariantSettings,
  variantsOf,
  warningsOf,
} from "./variants.js";

export interface ReplayOptions extends VariantSettings, RecordingSettings, LoadSettings {
  filename: string[];
  /** The count to start with. */
  replicas?: number;
}

export interface Run extends Totals {
  /** Empty for the object as written. */
  set: string[];
  /** In place of `set`, for a run that `--tune` made. */
  label?: string;
  maximum: number;
  /** Only in a closed loop. */
  served?: Served;
}

export interface Replay {
  /** Such as `ScaledObject shop/worker`. */
  object: string;
  range: Range;
  series: { name: string; values: Recording }[];
  gaps: Gap[];
  runs: Run[];
  /** Only in a closed loop. */
  targetSeconds?: number;
  /** With `--tune`, the index of the best run. */
  recommended?: number;
  /** What to know before trusting the figures. */
  notes: string[];
}

interface Setting {
  options: ReplayOptions;
  variants: Variants;
  schedules: Schedules;
  warn: (message: string) => void;
  progress: Progress;
}

async function scenarioOf(
  { object, definition }: Variant,
  { schedules }: Setting,
  recorded: Recordings,
  isRecorded: (trigger: Trigger) => boolean = () => true,
): Promise<Scenario> {
  const recordings: Recording[] = [];
  for (const trigger of definition.triggers) {
    const values = !isRecorded(trigger)
      ? []
      : await recorded.of(definition, trigger).catch((error: unknown) => {
          throw new Error(`${nameOf(trigger)}: ${messageOf(error)}`, { cause: error });
        });
    if (values.length > 0 && values.every((value) => value === null))
      throw new Error(
        `${nameOf(trigger)}: Prometheus has no value for it in that time; check --since and the server`,
      );
    recordings.push(values);
  }
  return {
    object,
    definition,
    recordings,
    scheduleAt: (now) => schedules.effectOn(scaledObjects, object, now),
  };
}

function runOf({ definition, set }: Variant, counts: Counts, gaps: Gap[], range: Range): Run {
  const maximum = definition.spec.maxReplicaCount;
  return { set, maximum, ...totalsOf(counts, maximum, gaps, range) };
}

async function overRecordedValues(setting: Setting): Promise<Omit<Replay, "object">> {
  const { options, variants, warn, progress } = setting;
  const range = rangeOf(options);
  const recorded = new Recordings(range, options, warn, progress);
  const series = new Map<Recording, string>();
  const scenarios: (Scenario & Variant)[] = [];
  for (const variant of variants.given) {
    const scenario = await scenarioOf(variant, setting, recorded);
    for (const [index, values] of scenario.recordings.entries()) {
      const name = nameOf(variant.definition.triggers[index] as Trigger);
      if (!series.has(values)) series.set(values, name + (scenarios.length > 0 ? ", with --set" : ""));
    }
    scenarios.push({ ...variant, ...scenario });
  }

  // Both runs leave out the same time, so that their totals compare.
  const gaps = gapsIn([...series.keys()], range);
  const runs: Run[] = [];
  for (const scenario of scenarios) {
    const task = `run ${runs.length + 1} of ${scenarios.length}`;
    const counts = await runOpenLoop(scenario, range, (share) => progress(task, share), options.replicas);
    runs.push(runOf(scenario, counts, gaps, range));
  }
  const named = [...series].map(([values, name]) => ({ name, values }));
  return { range, series: named, gaps, runs, notes: notesOn(scenarios, gaps, range) };
}

async function overSimulatedQueue(setting: Setting): Promise<Omit<Replay, "object">> {
  const { options, variants, warn, progress } = setting;
  const { given } = variants;
  const base = given.at(-1) as Variant;
  if (given.some(({ definition }) => backlogIndexOf(definition.spec.triggers) < 0))
    throw new Error("it has no trigger that could measure a backlog");
  const recordingsIn = (range: Range): Recordings => new Recordings(range, options, warn, progress);
  const query = options.arrivalsQuery;
  const arrivals = await (query === undefined
    ? arrivalsInFile(options.arrivals ?? "", options.until ?? Date.now(), warn)
    : arrivalsByQuery(query, options, base, recordingsIn(rangeOf(options)), warn));
  const { range } = arrivals;
  const load = loadOf(arrivals, options, given);
  const recorded = recordingsIn(range);
  const trials = options.tune ? await thresholdTrials(base, load, variants) : [];
  let count = given.length + (options.tune ? trials.length + 1 : 0);

  const scenarios: Scenario[] = [];
  const runs: (Run & { served: Served })[] = [];
  async function run(variant: Variant, label?: string): ReturnType<typeof runClosedLoop> {
    const isRecorded = (trigger: Trigger): boolean =>
      !measuresBacklog(variant.definition, trigger) &&
      (trigger.spec.type === "cron" || (query !== undefined && trigger.spec.type === "prometheus"));
    const scenario = await scenarioOf(variant, setting, recorded, isRecorded);
    const task = `run ${runs.length + 1} of ${count}`;
    const result = await runClosedLoop(
      scenario,
      load,
      range,
      (share) => progress(task, share),
      options.replicas,
    );
    const { served } = result;
    runs.push({ ...runOf(variant, result, [], range), podHours: served.podHours, label, served });
    scenarios.push(scenario);
    return result;
  }
  const attempt = async ({ label, set }: Trial): ReturnType<typeof run> =>
    run(await variants.change(base, set), label);

  for (const variant of given) await run(variant);
  for (const trial of trials) await attempt(trial);
  if (options.tune) {
    const trial = targetWaitTrial(base, load);
    const { served, status } = await attempt(trial);
    // Where surges outrun the start-up time, only pods that are already there help.
    const { minReplicaCount = 0, maxReplicaCount } = base.definition.spec;
    const minimum = Math.min(coveringMinimum(figuresIn(status)), maxReplicaCount);
    if (served.late > ON_TIME && minimum > minReplicaCount) {
      count++;
      await attempt({
        label: `${trial.label}, minimum ${minimum}`,
        set: [...trial.set, `minReplicaCount=${minimum}`],
      });
    }
  }
  return {
    ...{ range, gaps: [], runs, targetSeconds: load.targetSeconds },
    series: [{ name: "arrivals a second", values: ratesOf(load, range) }],
    recommended: options.tune ? bestOf(runs.map(({ served }) => served)) : undefined,
    notes: closedLoopNotes(scenarios, load),
  };
}

export async function replayFiles(
  text: string,
  options: ReplayOptions,
  warn: (message: string) => void,
  progress: Progress = () => {},
): Promise<Replay> {
  const replay = isClosedLoop(options) ? overSimulatedQueue : overRecordedValues;
  // Before any file is read, so that a range past the limits is refused at once.
  if (options.arrivals === undefined) rangeOf(options);
  const source = await loadFiles(options, warn);
  const variants = await variantsOf(source, text, options);
  for (const warning of warningsOf(variants.given[0])) warn(warning);
  const result = await replay({ options, variants, schedules: new Schedules(source), warn, progress });
  const quotas = new Set(variants.given.flatMap(({ object }) => quotaNotes(source, object)));
  return {
    object: describeDefinition(variants.given[0].definition),
    ...result,
    notes: [...result.notes, ...quotas],
  };
}
