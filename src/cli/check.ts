import type { Command } from "commander";
import { PROBLEM_CODES } from "../../scalers/contract/problem.js";
import { UsageError } from "../base/usage-error.js";
import { checkAdapterConfig } from "../diagnosis/check/adapter-config.js";
import { checkFiles, checkKustomizations } from "../diagnosis/check/files.js";
import type { CheckOptions } from "../diagnosis/check/options.js";
import { buildReport, type Findings } from "../diagnosis/check/report.js";
import { displayName } from "../sources/manifest-files.js";
import { adapterFlags } from "./adapter-flags.js";
import { describeReport } from "./check-report.js";
import { toSarif } from "./check-sarif.js";
import {
  atFlag,
  commandWith,
  filenameFlag,
  flag,
  kedaNamespaceFlag,
  kubeconfigFlags,
  listFlag,
  outputFlag,
  pathsFlag,
  switchFlag,
} from "./flags.js";
import { printJson, printLines } from "./output.js";
import { policyFlags } from "./policy-flags.js";

interface CheckFlags extends CheckOptions {
  filename?: string[];
  kustomize?: string[];
  cluster?: boolean;
  output: "text" | "json" | "sarif";
  strict?: boolean;
  ignore?: string[];
  differences?: boolean;
  chart?: string;
}

const CLUSTER_CODES = ["crds", "allowed-namespaces", "api-service", "operator", "rights", "webhook"];
const CODES = [...PROBLEM_CODES, "unreadable", "empty", ...CLUSTER_CODES];

async function findingsFor(flags: CheckFlags): Promise<Findings[]> {
  if (flags.filename) return [await checkFiles(flags.filename, flags)];
  if (flags.kustomize) return checkKustomizations(flags.kustomize, flags);
  // The offline checks never load the Kubernetes client.
  return flags.cluster ? [await (await import("../diagnosis/check/preflight.js")).checkCluster(flags)] : [];
}

async function check(flags: CheckFlags): Promise<void> {
  const subjects = [flags.filename, flags.kustomize, flags.cluster].filter(Boolean).length;
  if (subjects > 1 || (subjects === 0 && !flags.adapterConfig))
    throw new UsageError("give one of -k DIR, -f PATH or --cluster, or --adapter-config FILE");
  const unknown = flags.ignore?.find((code) => !CODES.includes(code));
  if (unknown) throw new UsageError(`--ignore ${unknown} is not a code; the codes are ${CODES.join(", ")}`);

  const rules = flags.adapterConfig
    ? await checkAdapterConfig(flags.adapterConfig, flags.prometheusUrl)
    : undefined;
  const parts = await findingsFor({ ...flags, adapterRules: rules?.config });
  // There is a plan while there is something to move from KEDA.
  const showsDifferences = flags.differences ?? parts.some(({ plan }) => plan);
  const muted = [...(flags.ignore ?? []), ...(showsDifferences ? [] : ["difference"])];
  const report = buildReport([{ findings: rules?.findings ?? [], objects: [] }, ...parts], muted);
  const subject =
    (flags.filename ?? flags.kustomize)?.map(displayName).join(", ") ??
    (flags.cluster ? "the cluster" : undefined);
  if (flags.output === "json") printJson(report);
  else if (flags.output === "sarif") printJson(toSarif(report, flags.chart));
  else printLines(describeReport(report, subject));
  const { errors, warnings } = report.summary;
  if (errors > 0 || (flags.strict && warnings > 0)) process.exitCode = 1;
}

export const checkCommand = (): Command =>
  commandWith("check", "check manifests offline, or a cluster before a move from KEDA", [
    filenameFlag("the manifests"),
    pathsFlag("-k, --kustomize <dir>", "a kustomization, to render with your kustomize or kubectl"),
    switchFlag("--cluster", "check the cluster of the current context, and write nothing"),
    ...kubeconfigFlags(),
    flag(
      "-n, --namespace <name>",
      "with -f or -k, that of objects with none; with --cluster, only its objects",
    ),
    flag("--server-namespace <name>", "with --cluster, where Plimsoll runs (default: found)"),
    kedaNamespaceFlag(),
    atFlag("the time at which to show what schedules do"),
    switchFlag("--strict", "fail on warnings too"),
    listFlag("--ignore <codes>", "leave out the findings that have these codes"),
    switchFlag("--differences", "show the differences from KEDA (default: only with a plan to move from it)"),
    flag("--chart <dir>", "with -o sarif, the folder of the chart that helm template rendered"),
    outputFlag().choices(["text", "json", "sarif"]),
    ...adapterFlags(),
    ...policyFlags(),
  ]).action(check);
