import { setTimeout as delay } from "node:timers/promises";
import { type Command, Option } from "commander";
import { messageOf } from "../../scalers/contract/index.js";
import { fleetHistory } from "../diagnosis/fleet/history.js";
import { isFailing } from "../diagnosis/fleet/state.js";
import { type FleetStatus, fleetStatus, type Row } from "../diagnosis/fleet/status.js";
import { commandWith, flag, kubeconfigFlags, outputFlag, parseSince, selectorFlag } from "./flags.js";
import { Scope } from "../diagnosis/scope.js";
import { type ClusterOptions, UserCluster } from "../diagnosis/user-cluster.js";
import { describeOutage, historyTable, statusTable } from "./fleet-tables.js";
import { printJson, printLines, warn } from "./output.js";

interface FleetFlags extends ClusterOptions {
  allNamespaces?: boolean;
  selector?: string;
  output: "text" | "json";
  serverNamespace?: string;
  watch?: boolean;
  since?: number;
}

function scopeOf(flags: FleetFlags): Scope {
  const cluster = new UserCluster(flags);
  return new Scope(cluster, flags.allNamespaces ? undefined : cluster.namespace);
}

/** `lines` has a header. As with kubectl, only the table goes to standard output. */
function print(
  scope: Scope,
  flags: FleetFlags,
  json: { outage?: object; items: readonly object[] },
  lines: string[],
  ifNone: string,
): void {
  const { warning } = scope;
  if (warning !== undefined && json.items.length === 0) throw new Error(warning);
  if (warning !== undefined) warn(warning);
  if (flags.output === "json") printJson(json);
  else if (lines.length > 1) printLines(lines);
  else console.error(ifNone);
}

const WATCH_EVERY_MS = 2_000;

/** Polls and does not watch, since a row depends on half a dozen kinds. A large fleet is listed less often. */
async function watch(
  scope: Scope,
  name: string | undefined,
  flags: FleetFlags,
  first: FleetStatus,
): Promise<never> {
  const withNamespace = scope.namespace === undefined;
  const keyOf = ({ kind, namespace, name }: Row): string => [kind, namespace, name].join();
  for (let last = first, waitMs = WATCH_EVERY_MS; ;) {
    await delay(waitMs);
    scope.cluster.forgetAnswers();
    const begunAt = performance.now();
    const next = await fleetStatus(scope, name, flags).catch((error: unknown) => warn(messageOf(error)));
    waitMs = Math.max(WATCH_EVERY_MS, 5 * (performance.now() - begunAt));
    if (!next) continue;
    const before = new Map(last.rows.map((row) => [keyOf(row), JSON.stringify(row)]));
    const hasChanged = next.rows.map((row) => before.get(keyOf(row)) !== JSON.stringify(row));
    const isNews = next.outage?.cause !== last.outage?.cause;
    last = next;
    if (!isNews && !hasChanged.includes(true)) continue;
    if (flags.output === "json")
      printJson({ outage: next.outage, items: next.rows.filter((_, at) => hasChanged[at]) });
    else {
      const [, ...lines] = statusTable(next.rows, withNamespace, next.now);
      printLines([...(isNews ? describeOutage(next) : []), ...lines.filter((_, at) => hasChanged[at])]);
    }
  }
}

async function status(name: string | undefined, flags: FleetFlags): Promise<void> {
  const scope = scopeOf(flags);
  const found = await fleetStatus(scope, name, flags);
  const { rows, outage, now } = found;
  if (outage && flags.output === "text") printLines(describeOutage(found));
  if (found.isLeaderUnseen && rows.some(({ state }) => state === "Idle"))
    warn("you may not read Plimsoll's Lease, so whether a sleeping workload can wake is not checked");
  const lines = statusTable(rows, scope.namespace === undefined, now);
  print(scope, flags, { outage, items: rows }, lines, `No autoscalers found ${scope.place}.`);
  if (flags.watch) await watch(scope, name, flags, found);
  if (name !== undefined && rows.some(isFailing)) process.exitCode = 1;
}

async function history(name: string | undefined, flags: FleetFlags): Promise<void> {
  const scope = scopeOf(flags);
  const histories = await fleetHistory(scope, name, flags);
  print(
    scope,
    flags,
    { items: histories },
    historyTable(histories, scope.namespace === undefined),
    "No change is on record.",
  );
}

const selectingFlags = (): Option[] => [
  flag("-n, --namespace <name>", "the namespace (default: the context's)"),
  // A plain switch as in kubectl, so that a name may follow it.
  new Option("-A, --all-namespaces", "every namespace"),
  selectorFlag("only autoscalers with these labels, such as team=shop"),
  ...kubeconfigFlags(),
  outputFlag(),
];

export const statusCommand = (): Command =>
  commandWith("status", "list the autoscalers, with those in trouble first", [
    ...selectingFlags(),
    new Option("-w, --watch", "go on, and print each row again when it changes"),
    flag("--server-namespace <name>", "where Plimsoll runs (default: plimsoll)"),
  ])
    .argument("[name]", "NAME, or KIND/NAME such as so/web or deploy/web; exits 1 if it is failing")
    .action(status);

export const historyCommand = (): Command =>
  commandWith("history", "list an autoscaler's last changes, and what decided each", [
    ...selectingFlags(),
    flag("--since <duration>", "only the changes of the last 30m, 12h or 7d").argParser(parseSince),
  ])
    .argument(
      "[name]",
      "NAME, or KIND/NAME such as so/web or deploy/web (default: all that the flags select)",
    )
    .action(history);
