// One namespace's writes and Jobs must not hurt another. Each test notes what it measured.
import { describe, test } from "vitest";
import {
  demandThatDrops,
  failOpenWebhook,
  hangingStatusWrites,
  hangingWebhook,
  largeTemplate,
} from "../faults/scenarios/tenant-writes.js";
import { useWorld } from "../faults/world.js";

// `explain` judges the Lease by the time on it, so these replicas have true clocks.
const world = useWorld([], { skewMs: 0 });

describe.concurrent("a healthy namespace answers and wakes", () => {
  test.for([
    ["while 48 ScaledJobs wait on a webhook that hangs, and are told so", hangingWebhook],
    ["while a fail-open webhook takes 10 s over each Job, and all of them start", failOpenWebhook],
    ["while another's status writes hang, which its Events tell", hangingStatusWrites],
    ["beside a batch of 2,000 Jobs, which stops when the reading drops", demandThatDrops],
    ["beside 60 Jobs of 700 KiB, which a new replica lists within its memory", largeTemplate],
  ])("%s", async ([, scenario], { annotate }) => {
    await annotate(JSON.stringify(await scenario(world)));
  });
});
