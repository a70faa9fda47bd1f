/** Repeats from run to run. */
export function seededRandom(seed = 1) {
  return () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
}
