// The tables of `status` and `history`. Text of any length is in the last column.
import { rfc3339 } from "../base/clock.js";
import { shortNameOf } from "../diagnosis/autoscalers.js";
import type { History } from "../diagnosis/fleet/history.js";
import type { Verdict } from "../diagnosis/fleet/state.js";
import type { FleetStatus, Row } from "../diagnosis/fleet/status.js";
import type { Named } from "../diagnosis/object-name.js";
import { describeSince } from "../diagnosis/span.js";
import { SCALED_JOB } from "../resources/kinds.js";
import { isOfHealth, type MetricValue } from "../resources/scaling-history.js";
import { aligned } from "./output.js";

const STATE_WORDS: Record<Verdict["state"], string> = {
  Failing: "failing",
  Fallback: "on fallback",
  AtMaximum: "at its maximum",
  Limited: "held back",
  Warning: "warning",
  Paused: "paused",
  Scheduled: "held by a schedule",
  LeftToKEDA: "left to KEDA",
  Pending: "pending",
  Active: "active",
  CoolingDown: "cooling down",
  Idle: "idle",
};

const IMPACT_WORDS = { CannotWake: "DOWN, cannot wake", NoReadyPod: "DOWN, no ready pod" };

const nameCells = (who: Named, withNamespace: boolean): string[] => [
  ...(withNamespace ? [who.namespace] : []),
  shortNameOf(who),
];

const nameHeader = (withNamespace: boolean): string[] => [...(withNamespace ? ["NAMESPACE"] : []), "NAME"];

const valueText = ({ value, estimated, percent }: Partial<MetricValue> = {}): string =>
  value === undefined ? "-" : `${estimated ? "~" : ""}${value}${percent ? "%" : ""}`;

const targetText = ({ target, per, percent }: Partial<MetricValue> = {}): string =>
  target === undefined ? "-" : `${target}${percent ? "%" : ""}${per ? `/${per}` : ""}`;

function stateText({ state, impact, cause, since, lastValue }: Verdict, now: number): string {
  const when = [
    since && describeSince(since, now),
    lastValue !== undefined && `last good value ${lastValue}`,
  ];
  const details = when.filter(Boolean).join("; ");
  return `${impact ? IMPACT_WORDS[impact] : STATE_WORDS[state]}${cause ? `: ${cause}` : ""}${details && ` (${details})`}`;
}

export function statusTable(rows: readonly Row[], withNamespace: boolean, now: number): string[] {
  return aligned([
    [...nameHeader(withNamespace), "REPLICAS", "READY", "MIN", "MAX", "VALUE", "TARGET", "STATE"],
    ...rows.map((row) => {
      const [first, ...others] = row.metrics;
      return [
        ...nameCells(row, withNamespace),
        ...[row.replicas, row.ready, row.min, row.max].map((count) => String(count ?? "-")),
        valueText(first),
        targetText(first) + (others.length > 0 ? ` (+${others.length})` : ""),
        stateText(row, now).replace(/\s+/g, " "),
      ];
    }),
  ]);
}

export function describeOutage({ outage, now }: FleetStatus): string[] {
  if (!outage) return ["Plimsoll is working again."];
  const { cause, detail, since, remedy } = outage;
  return [
    `Plimsoll is not working: ${cause}${since ? ` (${describeSince(since, now)})` : ""}`,
    ...(detail ? [`  ${detail}`] : []),
    `  Remedy: ${remedy}`,
    "",
  ];
}

const describeValue = (each: MetricValue): string =>
  `${each.name}=${valueText(each)}${each.target === undefined ? "" : ` (${targetText(each)})`}`;

export function historyTable(histories: readonly History[], withNamespace: boolean): string[] {
  const withName = withNamespace || histories.length > 1;
  const rows = histories.flatMap(({ changes, ...who }) => {
    const name = withName ? nameCells(who, withNamespace) : [];
    // Clocks differ by a little, so one autoscaler's changes keep the order in which they were recorded.
    let at = -Infinity;
    let last: number | undefined;
    return changes.flatMap((change) => {
      const { time, from, to, by, values, message } = change;
      at = Math.max(at, Date.parse(time));
      const shown = values.map(describeValue).join(", ") || "-";
      const counts = isOfHealth(change) ? ["-", "-"] : [`${from}`, `${to}`];
      const row = { at, cells: [rfc3339(Date.parse(time)), ...name, ...counts, by, shown, message] };
      if (isOfHealth(change)) return row;
      // Jobs end by themselves, but replicas change only when someone changes them.
      const left = last ?? from;
      last = to;
      if (left === from || who.kind === SCALED_JOB.kind) return row;
      const why = "changed by something else, or while no replica of Plimsoll watched";
      return [{ at, cells: ["-", ...name, `${left}`, `${from}`, "-", "-", why] }, row];
    });
  });
  return aligned([
    ["TIME", ...(withName ? nameHeader(withNamespace) : []), "FROM", "TO", "BY", "VALUES", "WHY"],
    ...rows.sort((a, b) => a.at - b.at).map(({ cells }) => cells),
  ]);
}
