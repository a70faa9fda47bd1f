const MINUTE = 60_000;
const LONGEST_SETBACK = 3 * 60 * MINUTE;

/** A zone's clock. A reading is the instant at which a clock in UTC would show the same. */
export class WallClock {
  readonly #format: Intl.DateTimeFormat;

  /** Throws a RangeError for an unknown zone. */
  constructor(timeZone: string) {
    this.#format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  }

  reading(instant: number): number {
    return instant + this.#offset(instant);
  }

  /** The latest reading so far: it stands still while the clock repeats an hour. */
  furthestReading(instant: number): number {
    const earlier = this.#offset(instant - LONGEST_SETBACK);
    if (earlier <= this.#offset(instant)) return this.reading(instant);
    let beforeChange = instant;
    while (this.#offset(beforeChange) < earlier) beforeChange -= MINUTE;
    return Math.max(this.reading(instant), this.reading(beforeChange));
  }

  #offset(instant: number): number {
    // UTC itself is a bare "GMT".
    const [, sign, hours = 0, minutes = 0] =
      /GMT([+-])(\d\d):(\d\d)/.exec(this.#format.format(instant)) ?? [];
    return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE;
  }
}
