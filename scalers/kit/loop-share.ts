// Node handles all the input that has arrived before it runs a timer. Answers that each take a few milliseconds
// would therefore hold the thread when many come at once, so they are spread over several rounds of the event loop.
import { setImmediate as nextLoop } from "node:timers/promises";

/** About 20 ms of parsing. */
const BYTES_PER_ROUND = 256 * 1024;
/** Parsing this much costs no more than the request did, so it never waits. */
const SMALL_BYTES = 4 * 1024;

export class LoopShare {
  #bytes = 0;
  #nextRound: Promise<void> | undefined;

  /** Resolves when input of this size may be parsed, which is at once unless others have used up the round. */
  async admit(bytes: number): Promise<void> {
    if (bytes <= SMALL_BYTES) return;
    while (this.#bytes >= BYTES_PER_ROUND) await this.#nextRound;
    this.#bytes += bytes;
    this.#nextRound ??= this.#endRound();
  }

  async #endRound(): Promise<void> {
    // The first may come before any timer has had its chance.
    await nextLoop();
    await nextLoop();
    this.#bytes = 0;
    this.#nextRound = undefined;
  }
}

/** One for all backends. */
export const backendInput = new LoopShare();
