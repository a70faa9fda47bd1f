import type { Command } from "commander";
import { rfc3339 } from "../base/clock.js";
import { UsageError } from "../base/usage-error.js";
import { type Replay, replayFiles, type ReplayOptions } from "../diagnosis/replay/index.js";
import { type Progress, timeOf } from "../diagnosis/replay/range.js";
import { parseRate, parseWait, RATE_FORMAT, WAIT_FORMAT } from "../resources/target-wait.js";
import {
  atFlag,
  commandWith,
  countFlag,
  durationFlag,
  filenameFlag,
  flag,
  outputFlag,
  parseSince,
  parseWithUnit,
  pathsFlag,
  refusing,
  switchFlag,
  urlFlag,
} from "./flags.js";
import { printJson, printLines, warn } from "./output.js";
import { policyFlags } from "./policy-flags.js";
import { replaySvg } from "./replay-svg.js";
import { replayLines } from "./replay-text.js";

const rounded = (value: number): number => Number(value.toFixed(3));

function toJson({ object, range, gaps, runs, targetSeconds, recommended, notes }: Replay): object {
  const at = (step: number): string => rfc3339(timeOf(range, step));
  return {
    object,
    from: at(0),
    until: at(range.steps),
    stepSeconds: range.stepMs / 1000,
    gaps: gaps.map(({ start, end }) => ({ from: at(start), until: at(end) })),
    runs: runs.map(({ set, podHours, peak, maximum, secondsAtMaximum, changes, served }) => ({
      ...{ set, podHours: rounded(podHours), peak, maximum, secondsAtMaximum },
      ...(served && {
        items: served.items,
        late: served.late,
        p50WaitSeconds: rounded(served.p50),
        p99WaitSeconds: rounded(served.p99),
        cost: rounded(served.cost),
      }),
      changes: changes.map((change) => ({ ...change, at: rfc3339(change.at) })),
    })),
    targetWaitSeconds: targetSeconds,
    recommended,
    notes,
  };
}

const PROGRESS_EVERY_MS = 2_000;

/** On standard error, and only once the replay has taken a while. */
export function showProgress(now = (): number => performance.now()): Progress {
  let shownAt = now();
  return (task, share) => {
    if (now() - shownAt < PROGRESS_EVERY_MS) return;
    shownAt = now();
    console.error(`${task}: ${Math.floor(share * 100)}%`);
  };
}

const parseStartTime = (text: string): number | undefined => {
  const ms = parseWithUnit(text);
  return ms !== undefined && ms <= 1_800_000 ? ms : undefined;
};

/** What is wrong with the flags for a simulated queue, taken together. */
function mismatchIn({
  arrivals,
  arrivalsQuery,
  podRate,
  startTime,
  targetWait,
  tune,
}: ReplayOptions): string | undefined {
  if (arrivals !== undefined && arrivalsQuery !== undefined)
    return "give --arrivals or --arrivals-query, and not both";
  if ((arrivals ?? arrivalsQuery) !== undefined)
    return startTime === undefined
      ? "give --start-time, how long a pod takes to become ready, such as 40s"
      : undefined;
  if (!tune && (podRate ?? startTime ?? targetWait) === undefined) return undefined;
  return "--pod-rate, --start-time, --target-wait and --tune need --arrivals FILE or --arrivals-query QUERY";
}

async function replay(name: string, flags: ReplayOptions & { output: string }): Promise<void> {
  const mismatch = mismatchIn(flags);
  if (mismatch) throw new UsageError(mismatch);
  const result = await replayFiles(name, flags, warn, showProgress());
  if (flags.output === "json") printJson(toJson(result));
  else if (flags.output === "svg") printLines(replaySvg(result));
  else printLines(replayLines(result, process.stdout.columns || 80));
}

export const replayCommand = (): Command =>
  commandWith(
    "replay",
    "run a ScaledObject from files over recorded values or a simulated queue, and compare settings",
    [
      filenameFlag("the manifests").makeOptionMandatory(),
      flag("-n, --namespace <name>", "the object's namespace, if the name is in several"),
      flag("--since <duration>", "how far back to start, such as 12h or 7d")
        .argParser(parseSince)
        .default(parseSince("1d"), "1d"),
      atFlag("where the replay ends, and --since counts back from", "--until"),
      durationFlag("--step", "the time between recorded values", "15s"),
      pathsFlag(
        "--set <field=value>",
        "a change for a second run, such as triggers[0].metadata.threshold=20",
      ),
      urlFlag("--prometheus", "the server that scrapes Plimsoll or KEDA, for triggers with no history"),
      urlFlag("--server-address", "where to reach the server of prometheus triggers from here"),
      countFlag("--replicas <count>", "the count to start with (default: what the first values ask for)"),
      flag("--arrivals <file>", "simulate the queue, over the whole of this seconds,arrivals file").conflicts(
        ["since", "step"],
      ),
      flag("--arrivals-query <query>", "simulate the queue, with arrivals a second from Prometheus"),
      flag("--pod-rate <rate>", "what one busy pod finishes, such as 2/s").argParser(
        refusing(RATE_FORMAT, parseRate),
      ),
      flag("--start-time <duration>", "how long a pod takes to become ready").argParser(
        refusing("a duration of up to 30m with its unit, such as 40s", parseStartTime),
      ),
      flag(
        "--target-wait <duration>",
        "an item that waits longer is late (default: the annotation's, or 30s)",
      ).argParser(refusing(WAIT_FORMAT, parseWait)),
      switchFlag("--tune", "try thresholds and the target wait, and recommend the cheapest that is on time"),
      outputFlag().choices(["text", "json", "svg"]),
      ...policyFlags(),
    ],
  )
    .argument("<name>", "the ScaledObject")
    .action(replay);
