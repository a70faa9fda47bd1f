// A replica goes on answering after it has lost its primary or fallen behind, and its old number may be too low.

/** Far more than a healthy replica's lag, and far less than the five minutes that an HPA waits to scale in. */
export const MOST_LAG_SECONDS = 30;

export interface Replication {
  /** It is `unknown` where the server, a proxy or the user's rights do not let it be asked. */
  role: "primary" | "replica" | "unknown";
  /** Why its data may be old, in words for the user. */
  stale?: string;
}

/** A primary seldom becomes a replica on an open connection, and a server may log each question that it refuses. */
const ASK_AGAIN_MS = { replica: 5_000, primary: 60_000, unknown: 3_600_000 };

/** For one connection, since the next may reach another server. */
export class ReplicationWatch {
  #answer: Promise<Replication> | undefined;
  #askedAt = 0;
  #keptMs = 0;

  constructor(private readonly ask: (now: number) => Promise<Replication>) {}

  /** Call before the read, so that its data is no older than the verdict. Reads at the same time share a question. */
  async whyStale(now: number): Promise<string | undefined> {
    if (!this.#answer || Math.abs(now - this.#askedAt) >= this.#keptMs) {
      [this.#askedAt, this.#keptMs] = [now, ASK_AGAIN_MS.replica];
      this.#answer = this.ask(now);
      this.#answer.then(
        ({ role }) => (this.#keptMs = ASK_AGAIN_MS[role]),
        () => (this.#answer = undefined),
      );
    }
    return (await this.#answer).stale;
  }
}
