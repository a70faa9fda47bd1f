import { readFileSync } from "node:fs";
import { join } from "node:path";
import { XMLValidator } from "fast-xml-parser";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { UsageError } from "../../../src/base/usage-error.js";
import { replayCommand } from "../../../src/cli/replay.js";
import { parseArrivals, spread } from "../../../src/diagnosis/replay/arrivals.js";
import { Queue } from "../../../src/diagnosis/replay/queue.js";
import { projectRoot } from "../../lab/bundle.js";
import {
  learnedRate,
  listTrigger,
  poisson,
  replayQueue,
  statedRate,
  traceRates,
  worker,
} from "../../lab/closed-loop.js";
import { folderWith } from "../../lab/command.js";
import { prometheusTrigger } from "../../lab/objects.js";
import { recordingServer } from "../../lab/trigger-reads.js";

/** Twenty minutes at ten a second, with twenty in the second quarter. */
const SURGE = `seconds,arrivals\n${Array.from({ length: 20 }, (_, at) => `${at * 60},${at >= 5 && at < 10 ? 1200 : 600}`).join("\n")}`;
const LOAD = ["--pod-rate", "1/s", "--start-time", "40s"];

async function printed(args) {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const quiet = { writeErr() {} };
  await replayCommand()
    .exitOverride()
    .configureOutput(quiet)
    .parseAsync(["worker", ...args], { from: "user" });
  return log.mock.calls.splice(0).flat().join("\n");
}

function replay(object, flags, arrivals = SURGE) {
  const folder = folderWith({ "app.yaml": object, "arrivals.csv": arrivals ?? "" });
  return printed([
    "-f",
    join(folder, "app.yaml"),
    ...(arrivals ? ["--arrivals", join(folder, "arrivals.csv")] : []),
    ...flags,
  ]);
}
const json = async (object, flags = [], arrivals) =>
  JSON.parse(await replay(object, [...LOAD, "-o", "json", ...flags], arrivals));

describe("the queue", () => {
  const run = (arrivals, pods, target) => {
    const queue = new Queue(Uint32Array.from(arrivals), { podRate: 1, startSeconds: 10 }, target, pods);
    queue.runUntil(arrivals.length);
    return { waiting: queue.waiting, podSeconds: queue.podSeconds, ...queue.finish() };
  };

  test("serves a batch in order, at the pods' rate", () => {
    const { items, late, p50, p99, podSeconds } = run([10_000, ...Array(199).fill(0)], 100, 25);
    expect([items, podSeconds]).toEqual([10_000, 20_000]);
    expect(late).toBeCloseTo(0.75, 1);
    expect([p50 / 50, p99 / 99]).toEqual([expect.closeTo(1, 1), expect.closeTo(1, 1)]);
  });

  test("counts an item that is never taken as late once it has waited too long", () => {
    expect(run(Array(100).fill(1), 0, 30)).toMatchObject({ waiting: 100, late: 0.7 });
  });

  test("pays for a new pod at once, and gets work from it after its start-up time", () => {
    const queue = new Queue(Uint32Array.of(50), { podRate: 1, startSeconds: 10 }, 30, 0);
    queue.scale(5);
    queue.runUntil(10);
    expect([queue.waiting, queue.podSeconds]).toEqual([50, 50]);
    queue.runUntil(11);
    expect(queue.inProgress).toBe(5);
  });
});

test("a threshold that can never keep up is late, where recorded values would call it a saving", async () => {
  const { runs } = await json(worker([listTrigger(10)]), ["--set", "triggers[0].metadata.listLength=1000"]);
  expect(runs[1].podHours).toBeLessThan(runs[0].podHours);
  expect(runs[0].late).toBeLessThan(0.4);
  expect(runs[1]).toMatchObject({ items: 15_000, late: expect.toSatisfy((late) => late > 0.65) });
  expect(runs[1].p99WaitSeconds).toBeGreaterThan(runs[1].p50WaitSeconds);
});

test.each([
  ["a stated rate", worker([listTrigger(30)], statedRate(30))],
  ["a counter", worker([listTrigger(30)], learnedRate(30))],
  ["neither", worker([listTrigger(30)], { "plimsoll.dev/target-wait": "30s" })],
  [
    "work in progress in a backend that counts",
    worker(
      [
        {
          type: "kafka",
          metadata: { bootstrapServers: "kafka:9092", consumerGroup: "g", topic: "t", lagThreshold: "30" },
        },
      ],
      { "plimsoll.dev/target-wait": "30s" },
    ),
  ],
  [
    "a formula",
    worker([{ ...listTrigger(30), name: "a" }], statedRate(30), {
      advanced: { scalingModifiers: { formula: "a / 2", target: "30" } },
    }),
  ],
])("a target wait with %s is on time", async (name, object) => {
  const { runs, targetWaitSeconds, notes } = await json(object);
  expect(targetWaitSeconds).toBe(30);
  expect(runs[0].late).toBeLessThanOrEqual(0.01);
  expect(runs[0].cost).toBeLessThan(1.35);
  expect(notes.some((note) => note.includes("stands in"))).toBe(name === "neither");
});

test("the target wait is on time for under 1.1 times the work on a real trace", async () => {
  const load = {
    arrivals: poisson(await traceRates("llm-conv", 20)),
    podRate: 1,
    startSeconds: 10,
    targetSeconds: 30,
  };
  const { late, cost } = await replayQueue(worker([listTrigger(30)], learnedRate(30)), load);
  expect(late).toBe(0);
  expect(cost).toBeLessThan(1.1);
});

describe("--tune", () => {
  test("recommends the cheapest that is on time, with flags that repeat it", async () => {
    const object = worker([listTrigger(30)], undefined, { pollingInterval: 30 });
    const { runs, recommended } = await json(object, ["--tune"]);
    const best = runs[recommended];
    expect(new Set(runs.flatMap(({ set }) => set.filter((each) => each.includes("listLength")))).size).toBe(
      7,
    );
    expect(best.podHours).toBe(
      Math.min(...runs.filter(({ late }) => late <= 0.01).map(({ podHours }) => podHours)),
    );
    expect(best.set.join()).toMatch(/target-wait=30s.*pod-rate=1\/s.*pollingInterval=null/);
    expect(
      (
        await json(
          object,
          best.set.flatMap((each) => ["--set", each]),
        )
      ).runs[1],
    ).toEqual(best);
  });

  test("gives each field once, also one that --set had changed", async () => {
    const given = ["triggers[0].metadata.listLength=20", "pollingInterval=5"];
    const flags = ["--tune", ...given.flatMap((each) => ["--set", each])];
    const { runs } = await json(
      worker([listTrigger(30)], undefined, { pollingInterval: undefined }),
      flags,
      "0,5\n60,5",
    );
    expect(runs[2].set).toEqual(["pollingInterval=5", "triggers[0].metadata.listLength=30"]);
    expect(runs.at(-1).set.join()).toMatch(/^[^,]*listLength=20,[^,]*target-wait=30s,[^,]*pod-rate=1\/s$/);
  });

  test("tries a minimum where surges outrun the start-up time", async () => {
    const batches = "seconds,arrivals\n0,1\n60,1\n120,1\n180,1200\n240,1\n300,1";
    const { runs, recommended } = await json(
      worker([listTrigger(30)]),
      ["--tune", "--start-time", "60s"],
      batches,
    );
    expect(runs[recommended].set.at(-1)).toMatch(/^minReplicaCount=1\d$/);
    expect(runs[recommended].late).toBeLessThanOrEqual(0.01);
  });

  test("says when nothing is on time, in text and as a chart", async () => {
    const object = worker([listTrigger(30)], undefined, { maxReplicaCount: 12 });
    expect(await replay(object, [...LOAD, "--tune"])).toMatch(
      /LATE +P50 WAIT +P99 WAIT +POD-HOURS.*None is on time; that would take a higher maxReplicaCount/s,
    );
    const svg = await replay(object, [...LOAD, "--tune", "-o", "svg"]);
    expect(XMLValidator.validate(svg)).toBe(true);
    expect(svg).toMatch(/waiting items.*p99 wait.*None is on time/s);
  });

  test("prints the rows that the manual shows", async () => {
    const page = readFileSync(join(projectRoot, "docs/replay.md"), "utf8");
    const [, command, shown] = /```sh\nnpx plimsoll replay worker (.*?)```\n\n```text\n(.*?)```/s.exec(page);
    const output = await printed(
      command
        .replaceAll("examples/", `${projectRoot}/examples/`)
        .split(/[\s\\]+/)
        .filter(Boolean),
    );
    for (const line of shown.split("\n").filter((each) => each !== "…")) expect(output).toContain(line);
  });
});

test("takes arrivals a second from Prometheus, at the trigger's server", async () => {
  const queries = [];
  const server = await recordingServer(({ url }) => {
    queries.push(url.searchParams.get("query"));
    const [start, end, step] = ["start", "end", "step"].map((name) => Number(url.searchParams.get(name)));
    const values = Array.from({ length: (end - start) / step + 1 }, (_, at) => [start + at * step, "2.5"]);
    return { body: { data: { resultType: "matrix", result: [{ values }] } } };
  });
  const object = worker([prometheusTrigger(server, "backlog", "30")]);
  const { runs } = await json(object, ["--arrivals-query", "rate(sent[1m])", "--since", "10m"], null);
  expect([queries, runs[0].items]).toEqual([["rate(sent[1m])"], 1_500]);
});

test.each([
  [["--tune"], null, /need --arrivals FILE/],
  [["--pod-rate", "1/s"], SURGE, /give --start-time/],
  [["--start-time", "1s"], SURGE, /give --pod-rate/],
  [["--pod-rate", "1"], SURGE, /such as 2\/s/],
  [[...LOAD, "--since", "5m"], SURGE, /cannot be used with option '--since/],
  [[...LOAD, "--arrivals-query", "up"], SURGE, /not both/],
  [[...LOAD, "--arrivals-query", "up"], null, /give --prometheus/],
  [LOAD, "seconds,arrivals\n0,0\n1,0", /nothing arrives/],
  [LOAD, "seconds,arrivals\n0,1\n1,1\n9000000,1", /span 105 days, and the limit is 31/],
  [LOAD, "seconds,arrivals\n0,1e12\n1,1", /the limit is 200,000,000/],
  [LOAD, Buffer.from("seconds,arrivals\n0,1", "utf16le"), /not UTF-8/],
])("refuses %j with %j", (flags, arrivals, message) =>
  expect(replay(worker([listTrigger(30)]), flags, arrivals)).rejects.toThrow(message),
);

test.each([
  [["--tune"], null],
  [["--pod-rate", "1/s"], SURGE],
])("%j is a mistake in the flags, for which the command exits 2", (flags, arrivals) =>
  expect(replay(worker([listTrigger(30)]), flags, arrivals)).rejects.toBeInstanceOf(UsageError),
);

test("reads arrivals as PowerShell saves them", async () => {
  const { runs } = await json(worker([listTrigger(30)]), [], Buffer.from("\uFEFF0,5\r\n60,7", "utf16le"));
  expect(runs[0].items).toBe(12);
});

test("warns of a misspelt parameter, whose default the figures then rest on", async () => {
  const error = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => error.mockRestore());
  const metadata = { address: "a:1", listName: "q", listLenght: "30" };
  await json(worker([{ type: "redis", metadata }]));
  expect(error.mock.calls.join()).toMatch(/listLenght is unknown and ignored/);
});

test("a quota that selects the object is named, since a replay leaves it out", async () => {
  const quota = {
    apiVersion: "plimsoll.dev/v1alpha1",
    kind: "ClusterScalingQuota",
    metadata: { name: "all" },
    spec: { selector: {}, limit: 2 },
  };
  const { notes } = await json([worker([listTrigger(30)]), quota]);
  expect(notes).toContain("ClusterScalingQuota all is left out, so the real count may be lower.");
});

describe("a file of arrivals", () => {
  const counts = (text) => parseArrivals(text, expect.unreachable).map((each) => Object.values(each).join());

  test.each([
    "seconds,arrivals\n0,5\n60,1.5\n",
    'Orders, last week\r\n\r\n"Seconds","Arrivals"\r\n"0","5"\r\n,\r\n 60 , 1.5',
    "seconds;arrivals\n0;5\n60;1,5",
    "queue\tarrivals\tseconds\nmail\t1.5\t60\nmail\t5\t0",
    "# Exported today\n# by hand\nseconds,arrivals\n0,5\n60,1.5",
    "# exported today\n0,5\n60,1.5",
  ])("reads %j", (text) => expect(counts(text)).toEqual(["0,5,60", "60,1.5,60"]));

  test.each([
    ["seconds,arrivals\n0,5\n60,1,200", /line 3 has 3 columns/],
    ["seconds;arrivals\n0;5\n60;1.200", /line 3 has "1.200" for arrivals/],
    ["seconds,arrivals\n0,5\n60,-1", /line 3 has "-1"/],
    ["seconds,arrivals\n0,5\n0,6", /line 3 repeats the second 0/],
    ["seconds,arrivals\n#N/A,5\n60,6\n120,7", /line 2 has "#N\/A"/],
    ["seconds,arrivals\n1790000000000,5\n1790000060000,6", /line 2 .* looks like milliseconds/],
    ["time,count\n0,5\n60,6", /the header must be seconds,arrivals/],
    ["seconds,arrivals\n0,5", /at least two rows/],
  ])("refuses %j", (text, message) => expect(() => counts(text)).toThrow(message));

  test("keeps each item in its bucket, and has none where rows are left out", () => {
    const warn = vi.fn();
    const perSecond = spread(parseArrivals("seconds,arrivals\n0,100\n10,0\n20,7\n50,30", warn), 60);
    const buckets = [0, 10, 20, 30, 40, 50].map((at) =>
      perSecond.subarray(at, at + 10).reduce((a, b) => a + b),
    );
    expect(buckets).toEqual([100, 0, 7, 0, 0, 30]);
    expect(warn).toHaveBeenCalledOnce();
  });
});
