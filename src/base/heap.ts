// V8 sizes its heap for speed, which leaves a server that mostly waits holding more garbage than data.
// The flags here are read at each collection, so they hold however Node was started.
import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

const MIB = 2 ** 20;

/** What a poll allocates should die young, and thousands of objects have more polls under way. */
const youngBytesFor = (oldBytes: number): number => (oldBytes > 48 * MIB ? 8 * MIB : 4 * MIB);

function isYoungGenerationTooSmall(): boolean {
  const spaces = getHeapSpaceStatistics();
  const [young, old] = ["new_space", "old_space"].map((name) =>
    spaces.find((each) => each.space_name === name),
  );
  if (!young || !old) return false;
  // It grows by doubling.
  return 2 * (young.space_used_size + young.space_available_size) <= youngBytesFor(old.space_used_size);
}

/** Call this before the modules load and the first lists arrive, since each makes the young generation grow. */
export function keepHeapSmall(): void {
  setFlagsFromString("--semi-space-growth-factor=1 --heap-growing-percent=50 --no-parallel-scavenge");
  // V8 shrinks the young generation of an idle process, so it must be let grow back.
  let mayGrow = false;
  new PerformanceObserver(() => {
    if (mayGrow === isYoungGenerationTooSmall()) return;
    mayGrow = !mayGrow;
    setFlagsFromString(`--semi-space-growth-factor=${mayGrow ? 2 : 1}`);
  }).observe({ type: "gc" });
}
