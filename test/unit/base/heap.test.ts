import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const HEAP = new URL("../../../src/base/heap.ts", import.meta.url);

// A process of its own, since V8's flags are for the whole of one.
const PROGRAM = `
  import { Session } from "node:inspector/promises";
  import { setImmediate as nextTurn } from "node:timers/promises";
  import { getHeapSpaceStatistics } from "node:v8";
  import { keepHeapSmall } from ${JSON.stringify(HEAP)};
  function youngMiB() {
    const young = getHeapSpaceStatistics().find((space) => space.space_name === "new_space");
    return Math.round((young.space_used_size + young.space_available_size) / 2 ** 20);
  }
  keepHeapSmall();
  // This collection gives memory back, as that of an idle process does.
  const session = new Session();
  session.connect();
  await session.post("HeapProfiler.collectGarbage");
  const idle = youngMiB();
  const underWay = [];
  for (let turn = 0; turn < 3000; turn++) {
    underWay[turn % 100] = Array.from({ length: 1000 }, (_, index) => ({ index }));
    await nextTurn();
  }
  console.log(JSON.stringify({ idle, busy: youngMiB() }));
`;

test("the young generation of an idle process grows back under load, and no further than suits it", async () => {
  const args = ["--import", "tsx", "--input-type=module", "--eval", PROGRAM];
  const { idle, busy } = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
  expect(idle).toBeLessThan(4);
  expect(busy).toBe(4);
});
