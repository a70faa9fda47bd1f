import { expect, onTestFinished, test } from "vitest";
import { Elector } from "../../../src/kube/lease.js";
import { manualTelemetry } from "../api/fixtures.js";
import { fakeClock } from "../readings/simulation.js";
import { apiError } from "./scripted-client.js";

const SETTINGS = {
  namespace: "plimsoll",
  name: "plimsoll",
  durationMs: 15_000,
  renewDeadlineMs: 10_000,
  retryMs: 2_000,
};

/** One Lease, with the API server's check of versions. */
function election() {
  const clock = fakeClock();
  const stored = { lease: undefined };
  let version = 0;

  function join(identity, { skewMs = 0, wants = true } = {}) {
    const member = { cutOff: false, wants, frozenMs: 0, changes: [] };
    const client = {
      now: () => clock.now(),
      async find() {
        if (member.cutOff) throw apiError(0);
        return stored.lease;
      },
      async request(_method, _path, { body }) {
        if (member.cutOff) throw apiError(0);
        if (body.metadata.resourceVersion !== stored.lease?.metadata.resourceVersion) throw apiError(409);
        return (stored.lease = { ...body, metadata: { resourceVersion: `${++version}` } });
      },
    };
    const ownClock = {
      ...clock,
      now: () => clock.now() + skewMs,
      monotonic: () => clock.monotonic() + member.frozenMs,
    };
    const candidate = {
      wantsToLead: () => member.wants,
      onChange: (leading) => member.changes.push(leading),
    };
    const elector = new Elector(client, { ...SETTINGS, identity }, candidate, {
      ...manualTelemetry(),
      clock: ownClock,
    });
    const stop = new AbortController();
    const ended = elector.run(stop.signal);
    onTestFinished(() => stop.abort());
    return Object.assign(member, {
      leads: () => elector.leading,
      follows: () => elector.following,
      stop: () => (stop.abort(), ended),
    });
  }
  return { clock, stored, join };
}

async function leaderAndFollower(options) {
  const joined = election();
  const leader = joined.join("first");
  await joined.clock.advance(0);
  const follower = joined.join("second", options);
  await joined.clock.advance(60_000);
  return { ...joined, leader, follower };
}

test.for([0, 86_400_000, -86_400_000])(
  "a Lease that is renewed is not taken by a rival whose clock is off by %i ms",
  async (skewMs) => {
    const { leader, follower, stored } = await leaderAndFollower({ skewMs });
    expect([leader.changes, follower.changes]).toEqual([[true], []]);
    expect(stored.lease.spec).toMatchObject({
      holderIdentity: "first",
      leaseTransitions: 0,
      renewTime: "1970-01-01T00:01:00.000000Z",
    });
  },
);

test("a replica follows only while it sees another hold the Lease", async () => {
  const { clock, leader, follower } = await leaderAndFollower();
  expect([leader.follows(), follower.follows()]).toEqual([false, true]);
  follower.cutOff = true;
  await clock.advance(16_000);
  expect(follower.follows()).toBe(false);
});

test("a new process leads as soon as its lists have arrived, and not a retry period later", async () => {
  const { clock, join } = election();
  const member = join("first", { wants: false });
  await clock.advance(200);
  member.wants = true;
  await clock.advance(50);
  expect(member.leads()).toBe(true);
});

test("of two that start at once, one leads", async () => {
  const { clock, join } = election();
  const members = [join("first"), join("second")];
  await clock.advance(30_000);
  expect(members.flatMap(({ changes }) => changes)).toEqual([true]);
});

test("a leader that is cut off stops at its deadline, 5 s before the other starts", async () => {
  const { clock, leader, follower, stored } = await leaderAndFollower();
  leader.cutOff = true;
  for (const [ms, leading] of [
    [9_999, [true, false]],
    [1, [false, false]],
    [4_999, [false, false]],
    [1_300, [false, true]],
  ]) {
    await clock.advance(ms);
    expect([leader.leads(), follower.leads()]).toEqual(leading);
  }
  expect(stored.lease.spec).toMatchObject({ holderIdentity: "second", leaseTransitions: 1 });
  leader.cutOff = false;
  await clock.advance(60_000);
  expect([leader.changes, follower.changes]).toEqual([[true, false], [true]]);
});

test("after an outage the last leader campaigns again, and need not wait for its own Lease", async () => {
  const { clock, leader, follower } = await leaderAndFollower();
  follower.cutOff = leader.cutOff = true;
  await clock.advance(600_000);
  leader.cutOff = false;
  await clock.advance(1_000);
  expect(leader.changes).toEqual([true, false, true]);
});

test("a leader that was frozen knows before any timer fires, and ends its term before it begins another", async () => {
  const { clock, leader } = await leaderAndFollower();
  leader.frozenMs = 10_000;
  expect(leader.leads()).toBe(false);
  await clock.advance(2_000);
  expect(leader.changes).toEqual([true, false, true]);
});

test.for([
  ["stops", (leader) => leader.stop()],
  ["no longer wants to lead", (leader) => (leader.wants = false)],
])("a leader that %s hands over without the Lease lapsing", async ([, leave]) => {
  const { clock, leader, follower } = await leaderAndFollower();
  await leave(leader);
  await clock.advance(3_300);
  expect([leader.changes, follower.changes]).toEqual([[true, false], [true]]);
});

test("an edit of the Lease by someone else does not end the term", async () => {
  const { clock, leader, stored } = await leaderAndFollower();
  stored.lease = { ...stored.lease, metadata: { resourceVersion: "edited" } };
  await clock.advance(60_000);
  expect(leader.changes).toEqual([true]);
});
