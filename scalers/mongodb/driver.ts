// Loaded on first use, as it imports the BSON library.
import {
  type ConnectContext,
  connectionError,
  formatAddress,
  listOf,
  MetricError,
  misconfigured,
  type SqlConnection,
  type SqlDriver,
  type Statement,
  type Table,
  z,
} from "../kit/index.js";
import { ReplicationWatch } from "../kit/replication.js";
import { filterIn } from "./filter.js";
import {
  connectToMember,
  isDirect,
  type Member,
  readPreferenceFor,
  replicationOf,
  requireStillSuitable,
} from "./members.js";
import type { Target } from "./uri.js";
import { CommandError, type Document } from "./wire.js";

export interface Collection {
  dbName: string;
  collection: string;
}

// The member has stepped down, is recovering or is shutting down, so another must be found.
const WRONG_MEMBER = [91, 189, 10107, 11600, 11602, 13435, 13436];
const TIMED_OUT = 50;
const SHARE_FOR_WHOLE_COUNT = 0.8;
const REMEDIES: Record<number, string> = {
  2: "check the operators in query",
  13: "log in as a user who may find in the collection",
  18: "check the user, the password and authSource",
  73: "check dbName and collection",
};

const batchOf = <T>(item: z.ZodType<T>): z.ZodType<{ cursor: { firstBatch: T[] } }> =>
  z.object({ cursor: z.object({ firstBatch: listOf(item, 1) }) });
const counts = batchOf(z.object({ n: z.number() }));
const names = batchOf(z.unknown());

const isTimeout = (error: unknown): boolean => error instanceof CommandError && error.number === TIMED_OUT;

/** If there are too many to count in time, the rest of the time goes to ever higher limits, for a lower bound. */
async function countOrBound(
  countUpTo: (limit: number | undefined, shareOfTime?: number) => Promise<number>,
): Promise<{ count: number; lowerBound?: boolean }> {
  let reached = 0;
  for (let limit: number | undefined; ; limit = limit ? limit * 10 : 10) {
    try {
      const count = await countUpTo(limit, limit ? 1 : SHARE_FOR_WHOLE_COUNT);
      if (count !== limit) return { count };
      reached = count;
    } catch (error) {
      if (!isTimeout(error) || (limit && reached === 0)) throw error;
      if (limit) return { count: reached, lowerBound: true };
    }
  }
}

export class MongoDriver implements SqlDriver<Collection> {
  constructor(
    private readonly target: Target,
    private readonly dns: Pick<ConnectContext, "lookup" | "records">,
  ) {}

  async open(signal: AbortSignal): Promise<SqlConnection<Collection>> {
    const member = await connectToMember(this.target, this.dns, signal).catch((error: unknown) => {
      throw this.explain(error);
    });
    const { wire } = member;
    const close = (): void => void wire.socket.destroy();
    const run = (statement: Statement<Collection>): Promise<Table> =>
      this.#count(member, statement).catch((error: unknown) => {
        if (this.isLost(error)) close();
        throw error;
      });
    const isNamedMember = isDirect(this.target) && member.hello.setName !== undefined;
    const replication = isNamedMember
      ? new ReplicationWatch(() => replicationOf(member, this.target))
      : undefined;
    return { socket: wire.socket, run, close, replication };
  }

  isLost(error: unknown): boolean {
    return error instanceof CommandError
      ? WRONG_MEMBER.includes(error.number)
      : !(error instanceof MetricError);
  }

  explain(error: unknown): MetricError {
    const address = this.target.seeds
      .map((seed) => (this.target.srv ? seed.host : formatAddress(seed)))
      .join();
    if (!(error instanceof CommandError)) return connectionError(address, "MongoDB", error);
    const remedy = error.number === TIMED_OUT ? "add an index or raise timeout" : REMEDIES[error.number];
    return new MetricError(
      error.number in REMEDIES ? "FAILED_PRECONDITION" : "UNAVAILABLE",
      `${address} answered with ${error.message}; ${remedy ?? "see MongoDB's log"}`,
    );
  }

  async #count(member: Member, { text, options, timeoutMs }: Statement<Collection>): Promise<Table> {
    const { dbName, collection } = options;
    const { wire } = member;
    await requireStillSuitable(member, this.target);
    const $readPreference = readPreferenceFor(this.target, member.hello);
    const deadline = performance.now() + timeoutMs;
    const ask = (command: Document, shareOfTime = 1): Promise<Document> => {
      const maxTimeMS = Math.max(Math.floor((deadline - performance.now()) * shareOfTime), 1);
      return wire.command(dbName, { ...command, cursor: {}, maxTimeMS, $readPreference });
    };

    // The user's text is only ever the filter, so it cannot add a stage that writes.
    const filter = { $match: filterIn(text) };
    const { count, lowerBound } = await countOrBound(async (limit, shareOfTime) => {
      const pipeline = [
        filter,
        ...(limit ? [{ $limit: limit }] : []),
        { $group: { _id: 1, n: { $sum: 1 } } },
      ];
      return (
        counts.parse(await ask({ aggregate: collection, pipeline }, shareOfTime)).cursor.firstBatch[0]?.n ?? 0
      );
    });
    if (count === 0) {
      // MongoDB also counts nothing in a collection that does not exist. Asking in this way needs no further role.
      const listing = {
        listCollections: 1,
        filter: { name: collection },
        nameOnly: true,
        authorizedCollections: true,
      };
      if (names.parse(await ask(listing)).cursor.firstBatch.length === 0)
        throw misconfigured(
          `there is no collection ${collection} in ${dbName}; check the names, or create it`,
        );
    }
    return { columns: ["count"], rows: [[String(count)]], lowerBound };
  }
}
