const format = (value, unit, digits = 0) =>
  `${value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })} ${unit}`.trim();

/** One row of the table. A target is `atMost` or `atLeast`. */
export function figure(name, value, { unit = "", digits, atMost, atLeast, keda = "" } = {}) {
  const bound = atMost ?? atLeast;
  if (bound === undefined) return [name, format(value, unit, digits), "", "", keda];
  const [word, met] = atMost === undefined ? ["at least", value >= bound] : ["at most", value <= bound];
  return [name, format(value, unit, digits), `${word} ${bound} ${unit}`.trim(), met ? "yes" : "no", keda];
}

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const mean = (values) => sum(values) / values.length;

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export const secondsSince = (start) => (performance.now() - start) / 1000;

/** The results of `count` runs, one after another. */
export async function repeat(count, run) {
  const results = [];
  for (let round = 0; round < count; round++) results.push(await run(round));
  return results;
}
