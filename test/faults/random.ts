import { createHash } from "node:crypto";

export const SEED = Number(process.env.FAULT_SEED ?? 1);

/** Each `stream` has its own sequence, so that loops which run side by side do not reorder each other's choices. */
export function seededRandom(stream) {
  let drawn = 0;
  const next = () =>
    createHash("sha256").update(`${SEED} ${stream} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (low, high) => low + Math.floor(next() * (high - low + 1));
  return {
    between,
    pick: (items) => items[between(0, items.length - 1)],
    shuffled: (items) =>
      items
        .map((item) => [next(), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item),
  };
}
