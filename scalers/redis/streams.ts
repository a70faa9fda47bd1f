// A stream's length, or a consumer group's pending entries or lag.
import { integer, type Measurement, misconfigured, text, toMetricValue } from "../kit/index.js";
import { countUndelivered, type Group, groupOf } from "./groups.js";
import { defineMeasure, type Progress } from "./scaler.js";
import type { Run } from "./topologies.js";

interface Query {
  key: string;
  group?: string;
  /** Set where the value is the group's pending entries, and not its lag. */
  pending?: { activation: number; mustWake: boolean };
}

const lengthOf = async (run: Run, key: string): Promise<number> =>
  toMetricValue(await run("XLEN", key), `the length of "${key}"`);

function measured(group: Group, undelivered: number, isWhole: boolean, query: Query): Measurement {
  const { pending, received } = group;
  // Either kind of entry is work: one that waits needs a consumer, and one that is pending has a busy one.
  const rest = {
    activity: pending + undelivered,
    ...(received !== undefined && { completed: received - pending }),
  };
  if (!query.pending)
    return { samples: [{ value: undelivered, ...rest }], ...(!isWhole && { lowerBound: true }) };
  // Nothing becomes pending until a consumer runs, and a ScaledJob or a formula starts none for a value of 0.
  const least = query.pending.mustWake ? Math.min(undelivered, 1) : 0;
  return { samples: [{ value: Math.max(pending, least), backlog: pending + undelivered, ...rest }] };
}

async function read(run: Run, query: Query, progress: Progress): Promise<Measurement> {
  const { key, pending } = query;
  // Nothing has been added to it yet, or its name is wrong, so status says "no data".
  if (!pending && (await run("TYPE", key)) === "none") return { samples: [{ value: 0 }], noData: true };
  const group = query.group === undefined ? undefined : await groupOf(run, key, query.group);
  if (!group && pending)
    throw misconfigured(`the stream has no consumer group ${query.group}; check its name, or create it`);
  // Consumers often create their group, so before the first one starts, everything is waiting.
  if (!group) return { samples: [{ value: await lengthOf(run, key) }] };
  // Some versions of Redis go on counting entries that have been trimmed away.
  if (group.lag !== undefined)
    return measured(group, group.lag && Math.min(group.lag, await lengthOf(run, key)), true, query);

  // If even the first page is too large, it holds an entry.
  progress.soFar = measured(group, 1, false, query);
  const { count, isWhole } = await countUndelivered(run, key, group, (counted) => {
    progress.soFar = measured(group, counted, false, query);
    return counted > (pending?.activation ?? Infinity) || performance.now() > progress.stopAt;
  });
  return measured(group, count, isWhole, query);
}

export const streamBacklog = defineMeasure({
  parameters: {
    stream: { schema: text(), doc: "The stream's key." },
    consumerGroup: { schema: text().optional(), doc: "Without one, the value is the stream's length." },
    streamLength: {
      schema: integer().default(5),
      role: "target",
      doc: "Entries per replica, without a group.",
    },
    pendingEntriesCount: {
      schema: integer().default(5),
      role: "target",
      doc: "Entries per replica that the group has received and not acknowledged.",
    },
    lagCount: {
      schema: integer().optional(),
      role: "target",
      doc: "Entries per replica that the group has not received. Setting it replaces `pendingEntriesCount`.",
    },
    activationLagCount: {
      schema: integer().default(0),
      role: "activation",
      doc: "Active above this length or, with a group, this many pending and undelivered entries together.",
    },
  },
  metricName: ({ stream }) => stream && `redis-streams-${stream}`,
  target: ({ consumerGroup, streamLength, pendingEntriesCount, lagCount }) =>
    consumerGroup === undefined ? streamLength : lagCount || pendingEntriesCount,
  workInProgress: ({ consumerGroup, lagCount }, { wantsWorkInProgress }) =>
    consumerGroup && (lagCount || !wantsWorkInProgress) ? "omitted" : "included",
  countsFinished: ({ consumerGroup }) => consumerGroup !== undefined,
  example: { stream: "orders" },
  cautions: [
    {
      text: "lagCount and pendingEntriesCount have no effect without consumerGroup",
      when: ({ has }) => !has("consumerGroup") && (has("lagCount") || has("pendingEntriesCount")),
    },
  ],
  differences: [
    {
      text: "undelivered entries wake a workload that is scaled on pending ones, where KEDA leaves it at zero",
      remedy: "an ACL user needs XINFO, XLEN and XRANGE",
      parameter: "consumerGroup",
      when: ({ values }) => values.consumerGroup && !values.lagCount,
    },
    {
      text: "pending entries keep a workload that is scaled on lag from going to zero, where KEDA stops its consumers",
      parameter: "lagCount",
      when: ({ values }) => values.consumerGroup && values.lagCount,
    },
    {
      text: "when Redis cannot tell a group's lag, the undelivered entries are counted, where KEDA reads -1",
    },
  ],

  query({ stream, consumerGroup: group, lagCount, activationLagCount: activation }, trigger): Query {
    const readsPending = group !== undefined && !lagCount && trigger.wantsWorkInProgress;
    return {
      key: stream,
      group,
      pending: readsPending ? { activation, mustWake: trigger.series === "one" } : undefined,
    };
  },

  read,
});
