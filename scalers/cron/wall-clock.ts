import { LRUCache } from "lru-cache";

const MINUTE = 60_000;
const LONGEST_SETBACK = 3 * 60 * MINUTE;

/** Each holds tens of kilobytes, so clocks share them. There is room for every IANA zone. */
const formats = new LRUCache<string, Intl.DateTimeFormat>({
  max: 600,
  memoMethod: (timeZone) => new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" }),
});

const keyOf = (timeZone: string): string => timeZone.trim().toLowerCase();

/** Making a format is slow. Only other names for these zones need one to be checked. */
let listedZones: Set<string> | undefined;

export function isZone(name: string): boolean {
  listedZones ??= new Set(Intl.supportedValuesOf("timeZone").map(keyOf));
  if (listedZones.has(keyOf(name))) return true;
  try {
    return Boolean(formats.memo(keyOf(name)));
  } catch {
    return false;
  }
}

/** A zone's clock. A reading is the instant at which a clock in UTC would show the same. */
export class WallClock {
  readonly #zone: string;

  constructor(timeZone: string) {
    this.#zone = keyOf(timeZone);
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
      /GMT([+-])(\d\d):(\d\d)/.exec(formats.memo(this.#zone).format(instant)) ?? [];
    return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE;
  }
}
