import { describe, expect, test } from "vitest";
import { isDue, OVERLAP_MS, planBundle, planServing, SETTLE_MS } from "../../../src/tls/plan.js";

const certificate = (cert, notBefore = 0, notAfter = 900) => ({ cert, notBefore, notAfter });
const [current, former, unseen] = ["current", "former", "unseen"].map((name) => certificate(name));
const expired = certificate("expired", 0, 50);
const bundle = (content, unchangedForMs = 0) => ({ content, unchangedForMs });
const signedBy = (issuer, notAfter = 900) => ({ certificate: certificate("serving", 0, notAfter), issuer });
const steady = { now: 100, authority: current, serving: signedBy(current), bundle: bundle([current]) };

test.each([
  [600, false],
  [601, true],
  [2_000, true],
])("at %d of 900, renewal being due is %s", (now, expected) => expect(isDue(current, now)).toBe(expected));

describe("the caBundle", () => {
  const many = ["a", "b", "c", "d", "e"].map((name) => certificate(name));
  test.each([
    ["is left alone when right", { bundle: bundle([current], OVERLAP_MS) }, undefined],
    ["is left alone by a restart", { serving: undefined, bundle: bundle([former, current]) }, undefined],
    ["is left alone on another Service's APIService", { bundle: undefined }, undefined],
    ["is filled when empty", { serving: undefined, bundle: bundle([]) }, [current]],
    [
      "keeps what other replicas may serve",
      { serving: undefined, bundle: bundle([former]) },
      [current, former],
    ],
    [
      "gets back what this replica serves",
      { serving: signedBy(former), bundle: bundle([current]) },
      [current, former],
    ],
    ["loses expired CAs when written", { bundle: bundle([expired]) }, [current]],
    ["keeps the newest four former CAs", { bundle: bundle(many) }, [current, ...many.slice(0, 4)]],
    ["keeps a CA that this replica has not seen yet", { bundle: bundle([unseen, current]) }, undefined],
    [
      "keeps a former CA during the overlap",
      { bundle: bundle([current, former], OVERLAP_MS - 1) },
      undefined,
    ],
    ["drops a former CA after it", { bundle: bundle([current, former], OVERLAP_MS) }, [current]],
    [
      "never drops the CA in use",
      { serving: signedBy(former), bundle: bundle([current, former], OVERLAP_MS) },
      undefined,
    ],
  ])("%s", (_, change, expected) => expect(planBundle({ ...steady, ...change })).toEqual(expected));
});

describe("a replica", () => {
  const moving = { serving: signedBy(former), bundle: bundle([current, former], SETTLE_MS) };
  test.each([
    ["keeps a young certificate", {}, "keep"],
    ["renews an old one", { serving: signedBy(current, 120) }, "renew"],
    ["starts at once with a trusted CA", { serving: undefined }, "adopt"],
    ["starts without an APIService of its own", { serving: undefined, bundle: undefined }, "adopt"],
    ["does not start until the CA is trusted", { serving: undefined, bundle: bundle([former]) }, "keep"],
    [
      "does not start with an expired CA",
      { serving: undefined, authority: expired, bundle: undefined },
      "keep",
    ],
    ["moves to a new CA once the caBundle has settled", moving, "adopt"],
    ["waits for it to settle", { ...moving, bundle: bundle([current, former], SETTLE_MS - 1) }, "keep"],
    ["does not wait when its own CA has expired", { serving: signedBy(expired) }, "adopt"],
    ["does not move to an untrusted CA", { ...moving, bundle: bundle([former], OVERLAP_MS) }, "keep"],
    [
      "does not move to a CA that is not valid yet",
      { ...moving, authority: certificate("current", 200) },
      "keep",
    ],
    [
      "renews under its own CA meanwhile",
      { serving: signedBy(former, 120), bundle: bundle([former]) },
      "renew",
    ],
  ])("%s", (_, change, expected) => expect(planServing({ ...steady, ...change })).toBe(expected));
});
