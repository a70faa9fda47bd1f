import fc from "fast-check";
import { expect, test } from "vitest";
import { jsonAs, negotiate, PLAIN_JSON } from "../../../src/api/content.js";

const SEEDED = { seed: 1024, numRuns: 2000 };
const TABLE = jsonAs("meta.k8s.io", "v1", "Table");

function answerTo(accept, offered) {
  try {
    return negotiate({ headers: { accept } }, offered);
  } catch (error) {
    expect(error.message).toBe("only application/json is served");
    return undefined;
  }
}

const AS_TABLE = ["g=meta.k8s.io", "v=v1", "as=Table"];
/** A range in any spelling, with the type that it asks for. */
const range = fc
  .tuple(
    fc.constantFrom(
      [PLAIN_JSON, "application/json"],
      [PLAIN_JSON, "Application/JSON", "charset=utf-8"],
      [PLAIN_JSON, "application/*"],
      [PLAIN_JSON, "*/*"],
      [TABLE, "application/json", ...AS_TABLE],
      [undefined, "application/json", "g=meta.k8s.io", "v=v1beta1", "as=Table"],
      [undefined, "application/vnd.kubernetes.protobuf", ...AS_TABLE],
      [undefined, "application/yaml"],
    ),
    fc.constantFrom([], ["q=1"], ["q=0.5"], ["q=0"], ["q=0.000"]),
    fc.constantFrom(";", "; ", " ;\t"),
  )
  .chain(([[wants, type, ...given], weight, separator]) => {
    const parameters = [...given, ...weight];
    return fc.shuffledSubarray(parameters, { minLength: parameters.length }).map((shuffled) => ({
      text: [type, ...shuffled].join(separator),
      wants: /^q=[0.]+$/.test(weight[0]) ? undefined : wants,
    }));
  });
const offers = fc.constantFrom([PLAIN_JSON], [TABLE, PLAIN_JSON]);

test("the first range on offer wins, unless its weight is 0", () => {
  fc.assert(
    fc.property(
      fc.array(range, { minLength: 1, maxLength: 4 }),
      offers,
      fc.constantFrom(",", ", "),
      (ranges, offered, comma) => {
        const first = ranges.find(({ wants }) => offered.includes(wants));
        expect(answerTo(ranges.map(({ text }) => text).join(comma), offered)).toBe(first?.wants);
      },
    ),
    SEEDED,
  );
});

test("any header gets a type on offer or a refusal, and no refusal if it ends in */*", () => {
  const header = fc.string({
    unit: fc.constantFrom(PLAIN_JSON, "*/*", "q=", "as=", ...AS_TABLE, ...';;,= "0'),
  });
  fc.assert(
    fc.property(header, offers, (accept, offered) => {
      expect([...offered, undefined]).toContain(answerTo(accept, offered));
      expect(offered).toContain(answerTo(`${accept},*/*`, offered));
    }),
    SEEDED,
  );
});
