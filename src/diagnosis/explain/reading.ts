// Readings come from Plimsoll, through the API or from status. The backend may be out of this machine's reach.
import { type Code, messageOf, MetricError } from "../../../scalers/contract/index.js";
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import type { ValueList } from "../../api/value-list.js";
import type { Trigger } from "../../catalog/trigger.js";
import { ApiError, hasStatus } from "../../kube/errors.js";
import type { Outcome } from "../../readings/outcome.js";
import { sumOf } from "../../readings/reading.js";
import { pathOf } from "../../resources/kinds.js";
import { triggerIndexOf } from "../../resources/names.js";
import type { ScaledJobStatus } from "../../resources/scaled-job.js";
import type { TriggerReport } from "../../resources/trigger.js";
import { EXTERNAL_API } from "../../resources/metrics-apis.js";
import { MAX_TIMEOUT_MS } from "../../../scalers/contract/limits.js";
import { unlessForbidden } from "../user-cluster.js";
import { BrokenLink, type Chain } from "./chain.js";

export interface Value {
  value: number;
  series: number;
  time?: string;
}

export const FROM_STATUS = "from status, whose values lag by up to a minute";
export const MAY_NOT_QUERY = `you may not query ${EXTERNAL_API.group}`;

type Codes = Pick<TriggerReport, "code" | "errorCode">;
type Coded = (Codes & { triggers?: TriggerReport[] }) | undefined;

const BAD_QUERY =
  "Waiting will not help, and the network is not at fault. Correct the query, parameter or credential that the message points to.";

const UNREACHED =
  "The API server did not reach Plimsoll, so the backend was not asked. See that Plimsoll's pods are ready and have enough CPU.";

/** By the code of the problem that keeps a trigger from being read, or else by that of the failed read. */
const REMEDIES = new Map<string | undefined, string>([
  ["permission", "Ask whoever runs Plimsoll to change the flag that the message names."],
  ["reference", "Create what the message names, or give Plimsoll's ServiceAccount the right to read it."],
  ["FAILED_PRECONDITION", BAD_QUERY],
  ["INVALID_ARGUMENT", BAD_QUERY],
  [
    "RESOURCE_EXHAUSTED",
    "A limit was reached. Make the answer smaller or the reads fewer, or ask whoever runs Plimsoll to raise it.",
  ],
  [
    "DEADLINE_EXCEEDED",
    "No answer came in time. Make the query cheaper or raise its timeout, and see that no network policy drops the traffic from Plimsoll's pods.",
  ],
  [
    "UNAVAILABLE",
    "See that the backend is up, and that Plimsoll's pods can reach it: check the address and any NetworkPolicy.",
  ],
]);

/** Status may lag or be pruned, but the API's answer has a code too. A 503 stands for several. */
const CODES_BY_HTTP: Record<number, Code> = {
  400: "INVALID_ARGUMENT",
  500: "FAILED_PRECONDITION",
  504: "DEADLINE_EXCEEDED",
};

/** `error` is what a query to the API failed with, if one was made. */
export function failedReading(details: string[], status: Coded, error?: unknown): BrokenLink {
  // Plimsoll's own failures are a Status, which has a reason. The aggregator's are plain text.
  if (hasStatus(error, 503) && error.reason === "") return new BrokenLink("reading", details, UNREACHED);
  const reports: Codes[] = [status ?? {}, ...(status?.triggers ?? [])];
  const codes = [
    ...reports.map(({ code }) => code),
    error instanceof ApiError ? CODES_BY_HTTP[error.status] : undefined,
    ...reports.map(({ errorCode }) => errorCode),
    hasStatus(error, 503) ? "UNAVAILABLE" : undefined,
  ];
  const code = codes.find((each) => REMEDIES.has(each));
  const remedy = REMEDIES.get(code) ?? "Mend what the message names.";
  return new BrokenLink("reading", details, remedy, { wasRefused: code === "FAILED_PRECONDITION" });
}

/** A note says that the value is not the backend's own: it had no data, or its value was out of range. */
export function reportReading(chain: Chain, lines: string[], isNoted: boolean): void {
  if (!isNoted) return chain.ok("reading", ...lines);
  chain.warning(
    "reading",
    lines,
    "The value is not simply the backend's, as its note says. If there is no data, run the query yourself and see that it " +
      'matches something; ignoreNullValues: "false" makes a lack of data hold the replicas. A lower bound scales out and never in.',
  );
}

const metricPath = ({ namespace }: Chain, name: string): string =>
  pathOf({ apiVersion: EXTERNAL_API.apiVersion, plural: name.toLowerCase() }, namespace);

export function askAsHpa(chain: Chain, name: string, labelSelector: string): Promise<ValueList | undefined> {
  const options = { query: { labelSelector }, timeoutMs: MAX_TIMEOUT_MS + 5_000 };
  return unlessForbidden(chain.cluster.client.request<ValueList>("GET", metricPath(chain, name), options));
}

/** `undefined` if the user may not ask. `consequences` are added to the message if it fails. */
export async function queryMetric(
  chain: Chain,
  name: string,
  labelSelector: string,
  status: Coded,
  consequences: string[] = [],
): Promise<Value | undefined> {
  const list = await askAsHpa(chain, name, labelSelector).catch((error: unknown) =>
    Promise.reject(failedReading([messageOf(error), ...consequences], status, error)),
  );
  if (!list) return undefined;
  const items = list.items ?? [];
  if (items.length === 0) {
    throw new BrokenLink(
      "reading",
      `no series of ${name} matches the selector ${labelSelector}`,
      `Correct the HPA's selector. This lists the series and their labels: kubectl get --raw ${metricPath(chain, name)}`,
    );
  }
  const value = sumOf(items.map((item) => ({ value: parseQuantity(item.value) ?? 0 })));
  return { value: Number(value.toFixed(3)), series: items.length, time: items[0]?.timestamp };
}

export const reportOf = (status: Coded, index: number | undefined): TriggerReport | undefined =>
  status?.triggers?.find(({ metric }) => triggerIndexOf(metric) === index);

/** The leader's last poll, or `undefined` if status lacks a trigger. KEDA's own CRDs drop these fields. */
export function storedOutcomes(
  triggers: readonly Trigger[],
  status: ScaledJobStatus | undefined,
): Outcome[] | undefined {
  const outcomes = triggers.flatMap((trigger): Outcome[] => {
    const report = reportOf(status, trigger.index);
    if (!report) return [];
    const { metric: name, error, note, time = "" } = report;
    if (error) return [{ trigger, error: new MetricError("UNAVAILABLE", error) }];
    const value = parseQuantity(report.value ?? "") ?? 0;
    const active = Object.entries(status?.triggersActivity ?? {}).some(
      ([metric, { isActive }]) => isActive && triggerIndexOf(metric) === trigger.index,
    );
    const series = [{ value, activity: value, labels: {} }];
    const reading = { series, bytes: 0, note, timestamp: Date.parse(time), begunAt: 0, arrivedAt: 0 };
    return [{ trigger, reading, metrics: [{ name, value, target: trigger.target, active }] }];
  });
  return outcomes.length === triggers.length ? outcomes : undefined;
}
