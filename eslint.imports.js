// Two rules for the direction of imports, which docs/architecture.md explains. They read the import lines as
// text, because resolving modules through the compiler would double the time that lint takes.
import { existsSync, readFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";

/** Each may import only those after it. A name is a folder of src/, or a file at its top. */
const LAYERS = [
  ...[
    "cli",
    "app",
    "file-app",
    "lifecycle",
    "diagnosis",
    "api",
    "adapter",
    "controllers",
    "telemetry/exporters",
    "plans",
    "readings",
    "catalog",
  ],
  ...["rules", "credentials", "sources", "tls", "kube", "telemetry", "resources", "base", "version"],
];
/** These decide from their arguments alone, so they never hold a client. */
const PURE = ["plans", "rules", "resources"];
const IMPURE = ["tls", "kube", "telemetry"];

const IMPORT = /\b(?:from |import ?\(?)"(\.[^"]+)\.js"/g;

const importsIn = (file, text) =>
  [...text.matchAll(IMPORT)].map((match) => ({
    target: resolve(dirname(file), `${match[1]}.ts`),
    index: match.index,
  }));

const shortName = (file) => relative(import.meta.dirname, file);

/** `undefined` outside src/. */
const layerOf = (file) => /^src\/(telemetry\/exporters|[^/.]+)/.exec(shortName(file))?.[1];

function wrongDirection(file, target) {
  const [from, to] = [layerOf(file), layerOf(target)];
  if (to === undefined || from === to) return undefined;
  if (from === undefined) return shortName(file).startsWith("scalers/") && "scalers/ may not import src/";
  const unknown = [from, to].find((layer) => !LAYERS.includes(layer));
  if (unknown) return `src/${unknown} has no place among the layers in eslint.imports.js`;
  const isAllowed =
    LAYERS.indexOf(from) < LAYERS.indexOf(to) && !(PURE.includes(from) && IMPURE.includes(to));
  return !isAllowed && `src/${from} may not import src/${to}`;
}

const graph = new Map();

function targetsOf(file) {
  if (!graph.has(file)) graph.set(file, existsSync(file) ? importsIn(file, readFileSync(file, "utf8")) : []);
  return graph.get(file).map(({ target }) => target);
}

/** The shortest way from `target` back to `file`. Imports of types count too. */
function circle(file, target) {
  const ways = new Map([[target, [target]]]);
  for (const [reached, way] of ways) {
    if (reached === file) return `a circle of imports: ${way.map(shortName).join(" → ")}`;
    for (const next of targetsOf(reached)) if (!ways.has(next)) ways.set(next, [...way, next]);
  }
  return undefined;
}

const ruleFor = (faultOf) => ({
  create: ({ filename, sourceCode, report }) => ({
    Program() {
      for (const { target, index } of importsIn(filename, sourceCode.text)) {
        const message = faultOf(filename, target);
        if (message) report({ message, loc: sourceCode.getLocFromIndex(index) });
      }
    },
  }),
});

export default { rules: { direction: ruleFor(wrongDirection), "no-circle": ruleFor(circle) } };
