import { parser } from "@prometheus-io/lezer-promql";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseAdapterConfig } from "../../../src/adapter/config.js";
import { fillIn, havingLabel, matchersOf } from "../../../src/adapter/promql.js";
import { parseSelector } from "../../../src/resources/selector.js";

function queryOf(metricsQuery, selector = "", pods = ["a"]) {
  const [rule] = parseAdapterConfig(JSON.stringify({ rules: [{ seriesQuery: "x", metricsQuery }] })).config
    .rules;
  const own = [
    { label: "namespace", values: ["shop"] },
    { label: "pod", values: pods },
  ];
  return fillIn(rule.metricsQuery, "x", [...matchersOf(parseSelector(selector)), ...own], "pod");
}

test.each([
  ["<<.Series>>{<< .LabelMatchers >>}", "", ["a"], 'x{namespace="shop",pod="a"}'],
  ["<<.LabelMatchers>>", "", ["a.1", "b"], 'namespace="shop",pod=~"a[.]1|b"'],
  ["<<.LabelMatchers>>", "", [], 'namespace="shop",pod!=""'],
  [
    "<<.LabelMatchers>>",
    "a=1,b!=2,c in (3,4),d notin (5,6),e,!f",
    ["a"],
    'a="1",b!="2",c=~"3|4",d!~"5|6",e!="",f="",namespace="shop",pod="a"',
  ],
  ['<<index .LabelValuesByName "pod">> <<.LabelValuesByName.queue>>', "queue=q", ["a", "b"], "a|b q"],
  ["<<.LabelValuesByName.namespace>>", "namespace=other", ["a"], "shop"],
  ['[<<index .LabelValuesByName "none">>]', "", ["a"], "[]"],
  [
    "by ( <<- .GroupBy ->> ) <</* why */>><<index .GroupBySlice 0>> <<.GroupBySlice>>",
    "",
    ["a"],
    "by (pod) pod [pod]",
  ],
])("%s with %j and %j is %s", (template, selector, pods, expected) => {
  expect(queryOf(template, selector, pods)).toBe(expected);
});

test.each([
  ["a>1", /cannot compare/],
  ["app.kubernetes.io/name=a", /no Prometheus label/],
])("the selector %s is refused", (selector, message) => {
  expect(() => queryOf("<<.LabelMatchers>>", selector)).toThrow(message);
});

test.each([
  ["up", 'up{pod!=""}'],
  ['up{job="a{b"}', 'up{pod!="",job="a{b"}'],
  ['{__name__=~"a.*"}', '{pod!="",__name__=~"a.*"}'],
])("%s is narrowed to %s", (selector, narrowed) => expect(havingLabel(selector, "pod")).toBe(narrowed));

test("whatever an object is called, Prometheus' parser finds the same query around it, or it is refused", () => {
  function shapeOf(promql) {
    const nodes = [];
    parser.parse(promql).iterate({ enter: ({ name }) => void nodes.push(name) });
    return nodes;
  }
  const template = "x{<<.LabelMatchers>>} + y{pod=~'<<.LabelValuesByName.pod>>'}";
  const name = fc.string({ unit: fc.constantFrom(..."a1.-:\"'`\\}|,\n #"), minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(name, (odd) => {
      if (/^[a1.:-]+$/.test(odd))
        expect(shapeOf(queryOf(template, "", [odd, "b"]))).toEqual(
          shapeOf(queryOf(template, "", ["a", "b"])),
        );
      else expect(() => queryOf(template, "", [odd, "b"])).toThrow("may hold only");
    }),
    { seed: 27, numRuns: 200 },
  );
});
