import { expect, onTestFinished, test, vi } from "vitest";
import { MetricError } from "../../../scalers/contract/index.js";
import { mapInTurns } from "../../../scalers/kit/in-turns.js";
import { LoopShare } from "../../../scalers/kit/loop-share.js";
import { parseYaml } from "../../../scalers/kit/values/yaml.js";

test.for([
  [1, "....."],
  [10, "...|.."],
])("five items of %d ms each are converted as %s", async ([ms, expected]) => {
  let [now, order] = [0, ""];
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const account = { takeTurn: async () => void (order += "|") };
  const doubled = await mapInTurns([1, 2, 3, 4, 5], account, (n) => ((now += ms), (order += "."), 2 * n));
  expect([doubled, order]).toEqual([[2, 4, 6, 8, 10], expected]);
});

test("input that arrives together is parsed over several rounds, and small input does not wait", async () => {
  const share = new LoopShare();
  const rounds = [];
  let round;
  const parse = async (kiB, name) => {
    await share.admit(kiB * 1024);
    if (!round) rounds.push((round = []));
    round.push(name);
    setImmediate(() => (round = undefined));
  };
  await Promise.all([128, 128, 128, 900, 128, 1].map(parse));
  expect(rounds).toEqual([[0, 1, 5], [2, 3], [4]]);
});

test("YAML that gets no turn fails for that, and not as a document that is malformed", async () => {
  const account = { takeTurn: () => Promise.reject(new MetricError("DEADLINE_EXCEEDED", "too late")) };
  await expect(parseYaml("a: 1\n".repeat(1_000), "x", account)).rejects.toThrow("too late");
});

test.for([
  ["", null],
  ["a: &a {n: 1}\nb: {<<: *a}", { a: { n: 1 }, b: { n: 1 } }],
  ["a: 1\n---\na: 2", undefined],
  ["a: [1", undefined],
  ["a: *none", undefined],
])("the YAML %j is read as %j", async ([text, value]) => expect(await parseYaml(text, "x")).toEqual(value));
