// What namespaces share on the reading side, and the host's half of the scaler contract. Time is simulated.
import { beforeEach, describe, expect, test, vi } from "vitest";
import { chargeBytes, MetricError } from "../../../scalers/contract/index.js";
import { READS } from "../../../src/readings/backend.js";
import { MAX_CLIENTS_PER_NAMESPACE } from "../../../src/readings/clients.js";
import { MAX_PUSHES_PER_SECOND, MAX_STREAMS_PER_NAMESPACE } from "../../../src/readings/streams.js";
import { fakeBackend, fakeClock, startReplica } from "./simulation.js";

const MIB = 2 ** 20;
const never = () => new Promise(() => {});
const one = (value) => ({ samples: [{ value }] });
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

let clock, replica;

beforeEach(() => {
  clock = fakeClock();
  replica = startReplica(clock, { memoryBudgetBytes: 10 * MIB });
});

/** The query is the binding's key, and the scaler records its calls. */
function scalerWith(members) {
  const scaler = {
    type: "fake",
    connect: vi.fn((endpoint) => ({ endpoint })),
    read: async () => one(1),
    close: vi.fn(),
    ...members,
  };
  const binding = (namespace, key, changes) => ({
    ...{
      scaler,
      namespace,
      key,
      query: key,
      clientKey: "shared",
      series: "one",
      timeoutMs: 3_000,
      secrets: [],
    },
    ...changes,
  });
  return { scaler, binding };
}

const ask = (binding, freshness) => clock.finish(replica.query(binding, freshness));

describe("an endpoint that namespaces share", () => {
  const slowIfNamedSo = async (_, query) => (query.startsWith("slow") ? never() : one(7));

  test("serves thirty namespaces at once while another's reads hang, each on a client of its own", async () => {
    const { scaler, binding } = scalerWith({ concurrency: 4, read: slowIfNamedSo });
    times(8, (n) => replica.query(binding("greedy", `slow-${n}`, { timeoutMs: 50_000 })));
    const answers = await clock.finish(
      Promise.all(times(30, (n) => replica.query(binding(`team-${n}`, `q${n}`)))),
    );
    expect(answers).toMatchObject(times(30, () => ({ value: 7, waitedMs: 0 })));
    expect(scaler.connect).toHaveBeenCalledTimes(31);
    replica.retired.add("q0");
    await clock.advance(2_000);
    expect([scaler.close.mock.calls.length, replica.backends.clients.size]).toEqual([1, 30]);
  });

  test("runs the scaler's concurrency in all, and one read more for a namespace that has none", async () => {
    const read = vi.fn(never);
    const { binding } = scalerWith({ concurrency: 4, read });
    for (const namespace of ["a", "b", "c"])
      times(10, (n) => replica.query(binding(namespace, namespace + n)));
    await clock.advance(100);
    expect(read).toHaveBeenCalledTimes(6);
  });

  test("blames no neighbour for a namespace that fills the limit by itself", async () => {
    const { binding } = scalerWith({ concurrency: 4, read: never });
    times(4, (n) => replica.query(binding("greedy", `q${n}`, { timeoutMs: 50_000 })));
    void replica.query(binding("modest", "m", { timeoutMs: 50_000 }));
    expect((await ask(binding("greedy", "fifth"))).error.message).toContain(
      "behind this namespace's other reads",
    );
    expect((await ask(binding("modest", "second"))).error.message).toContain(
      "this and other namespaces' reads",
    );
  });

  test("a plug-in may pass its login through whileLoggingIn", async () => {
    const { binding } = scalerWith({
      connect: (_, { whileLoggingIn }) => whileLoggingIn,
      read: async (whileLoggingIn) => one(await whileLoggingIn(Promise.resolve(3))),
    });
    expect((await ask(binding("shop", "q"))).value).toBe(3);
  });

  test.for([
    ["never gets its turn", 50_000],
    ["gets its turn late", 2_500],
  ])("tells a read that %s what it waited for, and does not blame the backend", async ([, timeoutMs]) => {
    const { binding } = scalerWith({ concurrency: 1, read: never });
    void replica.query(binding("shop", "first", { timeoutMs }));
    const { error } = await ask(binding("shop", "second"));
    expect(error.code).toBe("RESOURCE_EXHAUSTED");
    expect(error.message).toContain("behind this namespace's other reads with the same endpoint");
    expect(error.message).not.toContain("backend");
  });
});

describe("one namespace", () => {
  test("has a limit on reads in flight, which leaves others alone", async () => {
    const read = vi.fn(async (_, query) => (query === "quick" ? one(7) : never()));
    const { binding } = scalerWith({ read });
    const hanging = (n, timeoutMs) => binding("greedy", `q${n}`, { clientKey: `c${n}`, timeoutMs });
    times(READS.perNamespace, (n) => replica.query(hanging(n, 50_000)));
    expect((await ask(hanging("extra", 3_000))).error.message).toContain("of which 1024 run at once");
    expect(read).toHaveBeenCalledTimes(READS.perNamespace);
    expect(await ask(binding("modest", "quick"))).toMatchObject({ value: 7, waitedMs: 0 });
  });

  test("has a limit on clients, which leaves others alone", async () => {
    const { binding } = scalerWith();
    const own = (namespace, n) => binding(namespace, `${namespace}${n}`, { clientKey: `c${n}` });
    await ask(own("greedy", 0));
    times(MAX_CLIENTS_PER_NAMESPACE - 1, (n) => replica.backends.clients.acquire(own("greedy", n + 1)));
    expect((await ask(own("greedy", "extra"))).error.message).toContain("10000 different endpoints");
    expect((await ask(own("modest", "extra"))).value).toBe(1);
    replica.retired.add("greedy0");
    await clock.advance(2_000);
    expect((await ask(own("greedy", "extra"))).value).toBe(1);
  });

  test("has a limit on push streams, which leaves others alone", async () => {
    const { scaler, binding } = scalerWith({ subscribe: vi.fn(never) });
    times(MAX_STREAMS_PER_NAMESPACE + 5, (n) =>
      replica.backends.streams.subscribe(binding("greedy", `q${n}`), () => {}),
    );
    replica.backends.streams.subscribe(binding("modest", "q"), () => {});
    await clock.advance(0);
    expect(scaler.subscribe).toHaveBeenCalledTimes(MAX_STREAMS_PER_NAMESPACE + 1);
  });

  test("has a stream that floods closed, and opened again later", async () => {
    const signals = [];
    function subscribe(_client, _query, { signal, onActive }) {
      if (signals.push(signal) === 1) times(5_000, onActive);
      return never();
    }
    const onPush = vi.fn();
    replica.backends.streams.subscribe(scalerWith({ subscribe }).binding("greedy", "q"), onPush);
    await clock.advance(1_000);
    expect(onPush).toHaveBeenCalledTimes(MAX_PUSHES_PER_SECOND);
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
  });
});

describe("the memory budget", () => {
  const usage = () => replica.backends.limits.budget.usage();

  test("ends the largest user's read in flight for another's, and is free again afterwards", async () => {
    async function read(_, query, { signal }) {
      chargeBytes(signal, Number(query) * MIB);
      await clock.sleep(100);
      return one(1);
    }
    const { binding } = scalerWith({ read });
    const [greedy, modest] = await clock.finish(
      Promise.all([replica.query(binding("greedy", "8")), replica.query(binding("modest", "4"))]),
    );
    expect(greedy.error.message).toContain("namespace greedy holds the most");
    expect([modest.value, usage()]).toEqual([1, []]);
  });

  test("drops the largest user's cached reading for another's, and forgets a deleted one", async () => {
    const read = async (_, query) => ({
      samples: [{ value: 1, labels: { a: "x".repeat(Number(query) * MIB) } }],
    });
    const { binding } = scalerWith({ read });
    expect((await ask(binding("greedy", "8"))).value).toBe(1);
    expect((await ask(binding("modest", "4"))).value).toBe(1);
    expect((await ask(binding("greedy", "8"))).error.message).toContain("namespace greedy holds the most");
    replica.retired.add("4");
    await clock.advance(2_000);
    expect(usage()).toEqual([]);
  });
});

describe("connect", () => {
  test("that never settles has a deadline, and the next read tries again", async () => {
    const connect = vi.fn().mockImplementationOnce(never).mockReturnValue({});
    const binding = scalerWith({ connect }).binding("shop", "q");
    expect((await ask(binding)).error.message).toContain("did not finish connecting");
    await clock.advance(7_000);
    expect(connect.mock.calls[0][1].signal.aborted).toBe(true);
    expect((await ask(binding)).value).toBe(1);
    await clock.advance(60_000);
    expect(connect.mock.calls[1][1].signal.aborted).toBe(false);
  });

  test("that settles too late has its client closed", async () => {
    const { scaler, binding } = scalerWith({ connect: () => clock.sleep(11_000).then(() => "late") });
    await ask(binding("shop", "q"));
    await clock.advance(8_000);
    expect(scaler.close.mock.calls).toEqual([["late"]]);
  });

  test.for([
    ["connect", 0],
    ["close", 2_000],
  ])("a %s that never settles holds up a shutdown for %d ms", async ([member, ms]) => {
    await ask(scalerWith({ [member]: never }).binding("shop", "q"));
    const from = clock.now();
    await clock.finish(replica.cache.close());
    expect(clock.now() - from).toBe(ms);
  });
});

describe("pacing", () => {
  test.for([
    ["fails", { down: true }],
    ["hangs", { latencyMs: 60_000 }],
  ])("a backend that takes 120 ms and %s once gives its value 30 s later", async ([, fault]) => {
    const backend = Object.assign(fakeBackend(clock, { latencyMs: 120 }), fault);
    expect((await ask(backend.binding("q"))).error).toBeDefined();
    Object.assign(backend, { down: false, latencyMs: 120 });
    await clock.advance(30_000);
    expect(await ask(backend.binding("q"))).toMatchObject({ value: 2, waitedMs: 120 });
  });

  test("queries, polls and prefetch keep to the shortest interval", async () => {
    const backend = fakeBackend(clock);
    const binding = backend.binding("q", { minIntervalMs: 60_000 });
    while (clock.now() < 140_000) {
      expect((await ask(binding)).error).toBeUndefined();
      await clock.finish(replica.cache.poll(binding, { arrivedAfter: clock.now() }));
      await clock.advance(15_000);
    }
    const gaps = backend.reads.slice(1).map(({ at }, index) => at - backend.reads[index].at);
    expect(gaps.map((gap) => gap >= 60_000)).toEqual([true, true]);
  });

  test("a poll for Jobs waits out the interval, and never takes the earlier reading", async () => {
    const binding = fakeBackend(clock).binding("q", { minIntervalMs: 60_000 });
    await ask(binding);
    const reading = await clock.finish(replica.cache.poll(binding, { arrivedAfter: 0, begunAfter: 500 }));
    expect(reading.begunAt).toBe(60_000);
  });

  test.for([
    [40_000, 40_000],
    [86_400_000, 300_000],
  ])("a Retry-After of %d ms leaves the backend alone for %d", async ([retryAfterMs, pauseMs]) => {
    const read = vi.fn().mockRejectedValueOnce(new MetricError("UNAVAILABLE", "slow down", { retryAfterMs }));
    const binding = scalerWith({ read: read.mockResolvedValue(one(1)) }).binding("shop", "q");
    await ask(binding);
    await clock.advance(pauseMs - 1);
    expect((await ask(binding)).error.message).toBe("slow down");
    await clock.advance(1);
    expect((await ask(binding)).value).toBe(1);
  });
});

test("each query has its own memory, which is released before its client closes", async () => {
  const events = [];
  const { binding } = scalerWith({
    read: async (_, query, { remember }) =>
      one(
        ++remember(
          "n",
          () => ({ n: 0 }),
          () => events.push(query),
        ).n,
      ),
    close: () => events.push("close"),
  });
  const values = [];
  for (const key of ["a", "a", "b"]) values.push((await ask(binding("shop", key), { maxAgeMs: 0 })).value);
  await replica.cache.close();
  expect([values, events]).toEqual([
    [1, 2, 1],
    ["a", "b", "close"],
  ]);
});

test.for([
  ["takes it", (client, endpoint) => Boolean(Object.assign(client, { endpoint })), 1],
  ["cannot take it", undefined, 2],
])("a renewed credential keeps the reading, where the scaler %s", async ([, renew, connections]) => {
  const { scaler, binding } = scalerWith({ renew, read: async ({ endpoint }) => one(endpoint) });
  const withToken = (endpoint, key) => binding("shop", key, { endpoint, renewedAt: endpoint });
  const [old, renewed] = [withToken(1, "a"), withToken(2, "a")];
  await Promise.all([replica.query(old), replica.query(withToken(1, "b"))]);
  expect((await ask(renewed)).value).toBe(1);
  await clock.advance(6_000);
  const values = await Promise.all([old, withToken(2, "b")].map((each) => replica.query(each)));
  expect(values).toMatchObject([{ value: 2 }, { value: 2 }]);
  expect(scaler.connect).toHaveBeenCalledTimes(connections);
  await replica.cache.close();
  expect(scaler.close).toHaveBeenCalledTimes(connections);
});

test("a reading is stamped by the cluster's clock, and not by a replica's that is slow", async () => {
  const { cache } = startReplica(clock, { clusterTime: () => clock.now() + 1_500_000 });
  const reading = await cache.poll(scalerWith().binding("shop", "q"), { arrivedAfter: -1 });
  expect(reading.timestamp).toBe(1_500_000);
});
