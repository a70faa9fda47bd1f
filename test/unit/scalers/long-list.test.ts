import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { UNLIMITED } from "../../../scalers/contract/account.js";
import { readBounded } from "../../../scalers/kit/http/client.js";
import { readLongList } from "../../../scalers/kit/http/long-list.js";

/** The answer arrives in chunks of `size` bytes. */
async function read(text, path, size, context) {
  const bytes = Buffer.from(text);
  const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
    bytes.subarray(index * size, (index + 1) * size),
  );
  const api = {
    connection: { url: new URL("http://backend") },
    check: (_schema, value) => value,
    json: async (_schema, { sift }) => JSON.parse(await readBounded(sift(chunks), UNLIMITED)),
  };
  const items = [];
  const list = { path, item: z.unknown(), rest: z.unknown(), onItem: (item) => items.push(item) };
  return {
    items,
    ...(await readLongList(api, {}, list, { account: UNLIMITED, timeoutMs: 60_000, ...context })),
  };
}

test("finds the items and the rest, wherever the chunks end", () => {
  const tricky = fc.string({ unit: fc.constantFrom(...'"\\,[]{}é', "list") });
  const value = fc
    .oneof(fc.jsonValue({ maxDepth: 3 }), tricky)
    .map((each) => JSON.parse(JSON.stringify(each)));
  return fc.assert(
    fc.asyncProperty(
      fc.array(value),
      value,
      fc.integer({ min: 1, max: 40 }),
      fc.nat(2),
      async (items, other, size, indent) => {
        const around = (list) => ({ before: { other }, data: { list, after: [other] } });
        expect(await read(JSON.stringify(around(items), null, indent), ["data", "list"], size)).toEqual({
          items,
          rest: around([]),
        });
        expect(await read(JSON.stringify(items, null, indent), [], size)).toEqual({ items, rest: [] });
      },
    ),
    { seed: 23, numRuns: 200 },
  );
});

test("near the deadline it gives the whole items so far as a lower bound", async () =>
  expect(await read('{"n":1,"list":[10,20,30]}', ["list"], 19, { timeoutMs: 0 })).toEqual({
    items: [10],
    rest: { n: 1, list: [] },
    lowerBound: true,
  }));

test.each(["[1,2", "[1,,2]", "[1}"])("%s is an error", (text) => expect(read(text, [], 2)).rejects.toThrow());

test("holds only the largest item against the account, and refuses one of over 8 MiB", async () => {
  let charged = 0;
  const account = { ...UNLIMITED, charge: (bytes) => (charged += bytes) };
  await read(JSON.stringify(Array(20).fill("a".repeat(100_000))), [], 10_000, { account });
  expect(Math.round(charged / 100_000)).toBe(1);
  await expect(read(`["${"a".repeat(9e6)}"]`, [], 65_536)).rejects.toThrow(/limit of 8 MiB/);
});
