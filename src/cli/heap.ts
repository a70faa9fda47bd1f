import { setFlagsFromString } from "node:v8";

/**
 * V8 sizes its heap for speed, which leaves a server that mostly waits holding more garbage than data.
 * These flags are read at each collection, so they hold however Node was started. Call this once the code is
 * loaded: by then the young generation has grown to a size that suits polling.
 */
export function keepHeapSmall(): void {
  setFlagsFromString("--semi-space-growth-factor=1 --heap-growing-percent=50 --no-parallel-scavenge");
}
