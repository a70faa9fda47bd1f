import { expect, test } from "vitest";
import { toCustomValueList } from "../../../src/api/custom-value-list.js";
import { POD } from "../../../src/resources/kinds.js";
import { CUSTOM_API } from "../../../src/resources/metrics-apis.js";
import { parseSelector } from "../../../src/resources/selector.js";

test.for([
  [1_000, true],
  [10_000, false],
])("whether %d items repeat a selector of 6 KB is %s", ([count, repeats]) => {
  const selector = parseSelector(`queue in (${Array.from({ length: 500 }, (_, n) => `queue-${n}`)})`);
  const values = Array.from({ length: count }, (_, n) => ({ objectName: `pod-${n}`, value: 1 }));
  const { items } = toCustomValueList(
    CUSTOM_API,
    { name: "m", selector },
    { kind: POD, timestamp: 0, values },
  );
  expect([items.length, items[0].metric.selector !== null]).toEqual([count, repeats]);
});
