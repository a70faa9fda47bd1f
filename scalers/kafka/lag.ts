// The rules for turning offsets into a lag. Pure, apart from the record of commits that it keeps up to date.
import type { Sample } from "../kit/index.js";

export interface Partition {
  topic: string;
  partition: number;
  end: number;
  /** The messages that the log still holds after the committed offset, or from its start if that counts. */
  unread: number;
  /** Absent until the group has committed an offset here. */
  committed?: number;
}

export interface LagRules {
  offsetResetPolicy: "latest" | "earliest";
  scaleToZeroOnInvalidOffset: boolean;
  excludePersistentLag: boolean;
  /** Absent in an ExternalMetric, which has no target to count consumers by. */
  consumers?: {
    lagThreshold: number;
    allowIdleConsumers: boolean;
    limitToPartitionsWithLag: boolean;
    ensureEvenDistributionOfPartitions: boolean;
  };
}

/** Each partition's committed offset, and when it was first seen there. */
export type Commits = Map<string, { committed: number; since: number }>;

/** KEDA compares one read with the next, which are at most an HPA's period apart. Here reads can be closer. */
export const STUCK_AFTER_MS = 15_000;

interface Lag {
  topic: string;
  waiting: number;
  /** What more consumers could work off. */
  counted: number;
  completed: number;
}

function waitingIn({ unread, committed }: Partition, rules: LagRules): number {
  // A consumer that starts at the latest offset must run once to commit one, or it would miss every message.
  const mustRun =
    committed === undefined && rules.offsetResetPolicy === "latest" && !rules.scaleToZeroOnInvalidOffset;
  return mustRun ? 1 : unread;
}

function isStuck({ topic, partition, committed }: Partition, commits: Commits, now: number): boolean {
  if (committed === undefined) return false;
  const key = `${partition} ${topic}`;
  const before = commits.get(key);
  if (before?.committed === committed) return now - before.since >= STUCK_AFTER_MS;
  commits.set(key, { committed, since: now });
  return false;
}

function sampleOf(lags: readonly Lag[]): Required<Pick<Sample, "value" | "activity" | "completed">> {
  return {
    value: lags.reduce((sum, { counted }) => sum + counted, 0),
    activity: lags.reduce((sum, { waiting }) => sum + waiting, 0),
    completed: lags.reduce((sum, { completed }) => sum + completed, 0),
  };
}

/** The smallest count that is at least `wanted` and gives every consumer as many partitions. */
function evenCount(wanted: number, partitions: number): number {
  let count = Math.min(Math.max(wanted, 1), partitions);
  while (partitions % count !== 0) count++;
  return count;
}

/** A partition has one consumer at most, so the value asks for no more consumers than could work. */
function forConsumers(lag: number, lags: readonly Lag[], rules: NonNullable<LagRules["consumers"]>): Sample {
  const { lagThreshold, limitToPartitionsWithLag, ensureEvenDistributionOfPartitions: even } = rules;
  if (rules.allowIdleConsumers && !even) return { value: lag };
  const value = even ? evenCount(Math.ceil(lag / lagThreshold), lags.length) * lagThreshold : lag;
  const most = limitToPartitionsWithLag ? lags.filter(({ counted }) => counted > 0).length : lags.length;
  const consumers = { most, divides: even ? lags.length : undefined };
  return { value: Math.min(value, most * lagThreshold), backlog: lag, consumers };
}

export function lagSamples(
  partitions: readonly Partition[],
  rules: LagRules,
  commits: Commits,
  now: number,
): Sample[] {
  const lags = partitions.map((partition): Lag => {
    const waiting = waitingIn(partition, rules);
    const stuck = rules.excludePersistentLag && isStuck(partition, commits, now);
    // What has expired counts as finished too, so that this and the lag add up to all that has arrived.
    const completed = Math.max(partition.end - waiting, 0);
    return { topic: partition.topic, waiting, counted: stuck ? 0 : waiting, completed };
  });
  if (rules.consumers) {
    const sample = sampleOf(lags);
    return [{ ...sample, ...forConsumers(sample.value, lags, rules.consumers) }];
  }
  const topics = new Map(lags.map(({ topic }): [string, Lag[]] => [topic, []]));
  for (const lag of lags) topics.get(lag.topic)?.push(lag);
  return [...topics].map(([topic, ofTopic]) => ({ ...sampleOf(ofTopic), labels: { topic } }));
}
