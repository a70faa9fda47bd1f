// Whether a standby's data is old. Any user may ask all of this.
import { setTimeout as delay } from "node:timers/promises";
import { MOST_LAG_SECONDS } from "../kit/replication.js";
import { isServerError } from "./errors.js";
import { type Rows, type Subscriber, subscriberOf } from "./subscriber.js";

// Aurora's readers share the writer's storage, and have no WAL receiver to ask about.
// A subscriber's standby has its subscriptions, but runs none. The catalog's size takes no right, unlike its rows.
const KIND = `SELECT pg_is_in_recovery() AND to_regproc('aurora_version') IS NULL,
  NOT pg_is_in_recovery() AND pg_relation_size(to_regclass('pg_subscription_rel')) > 0`;

// Only pg_monitor sees latest_end_lsn, which also covers WAL that the primary has yet to send.
const PROGRESS = `SELECT
  (SELECT count(*) FROM pg_stat_wal_receiver),
  greatest(pg_last_wal_receive_lsn(), (SELECT latest_end_lsn FROM pg_stat_wal_receiver)) - '0/0',
  pg_last_wal_replay_lsn() - '0/0',
  extract(epoch FROM pg_last_xact_replay_timestamp())`;

/** Time for a healthy standby to replay what it has just received. */
const REPLAY_MS = 200;

async function progressOf(
  rows: Rows,
  now: number,
): Promise<{ isConnected: boolean; known: number; replayed: number; isRecent: boolean }> {
  const [receivers = 0, known = 0, replayed = 0, committedAt = 0] = (await rows(PROGRESS)).flat().map(Number);
  return {
    isConnected: receivers > 0,
    known,
    replayed,
    isRecent: now / 1000 - committedAt <= MOST_LAG_SECONDS,
  };
}

async function whyStale(rows: Rows, now: number): Promise<string | undefined> {
  const { isConnected, known, replayed, isRecent } = await progressOf(rows, now);
  if (isRecent) return undefined;
  if (!isConnected) return "the standby is not connected to its primary";
  // The last commit of an idle primary is old too, so it also takes WAL that stays unreplayed.
  if (replayed >= known) return undefined;
  await delay(REPLAY_MS);
  const later = await progressOf(rows, now);
  if (later.isRecent || later.replayed >= known) return undefined;
  return `the standby has WAL left to replay, and its last commit is over ${MOST_LAG_SECONDS} s old`;
}

export async function replicationOf(rows: Rows, now: number): Promise<Subscriber> {
  try {
    const [isStandby, maySubscribe] = (await rows(KIND)).flat();
    if (isStandby === "t") return { role: "replica", stale: await whyStale(rows, now) };
    return maySubscribe === "t" ? await subscriberOf(rows, now) : { role: "primary" };
  } catch (error) {
    // A lost connection, a conflict with recovery, a lack of resources or a timeout is no refusal to tell.
    if (!isServerError(error) || /^(08|40|53|57)/.test(error.code)) throw error;
    return { role: "unknown" };
  }
}
