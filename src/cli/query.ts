import type { Command } from "commander";
import { UsageError } from "../base/usage-error.js";
import { queryFiles, type QueryOptions } from "../diagnosis/query.js";
import { adapterFlags } from "./adapter-flags.js";
import { atFlag, commandWith, countFlag, filenameFlag, flag, outputFlag, selectorFlag } from "./flags.js";
import { printJson, printLines, warn } from "./output.js";
import { policyFlags } from "./policy-flags.js";

async function query(text: string, flags: QueryOptions & { output: string }): Promise<void> {
  if (!flags.filename && !flags.adapterConfig)
    throw new UsageError("give -f PATH (--filename) or --adapter-config FILE");
  if (flags.pending > flags.running)
    throw new UsageError("--pending counts some of the --running Jobs, so it cannot be more");
  const promql = flags.output === "json" ? console.error : console.log;
  const { valueList, lines, pauses = [], noMatch, failure } = await queryFiles(text, flags, warn, promql);
  if (flags.output === "json") {
    pauses.forEach(warn);
    if (!failure) printJson(valueList);
  } else if (noMatch) console.error(noMatch);
  else if (lines.length + pauses.length > 0) printLines([...lines, ...pauses]);
  if (failure) throw failure;
}

export const queryCommand = (): Command =>
  commandWith("query", "read one ExternalMetric, ScaledObject, ScaledJob or adapter rule from files, once", [
    filenameFlag("the manifests"),
    flag("-n, --namespace <name>", "the object's namespace, if the name is in several"),
    selectorFlag("a label selector for the series"),
    atFlag("the time for schedules and cron triggers"),
    outputFlag(),
    countFlag("--running <count>", "for a ScaledJob: the unfinished Jobs to assume").default(0),
    countFlag("--pending <count>", "how many of those are still pending").default(0),
    ...adapterFlags(),
    ...policyFlags(),
  ])
    .argument("<name>", "NAME, KIND/NAME such as scaledjob/encode, or RESOURCE/OBJECT/METRIC")
    .action(query);
