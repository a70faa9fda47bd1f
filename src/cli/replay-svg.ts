// A replay as an SVG that needs no other file. It paints its own background, so it reads the same on any page.
import type { Replay } from "../diagnosis/replay/index.js";
import { type Range, type Recording, timeOf } from "../diagnosis/replay/range.js";
import {
  columnsOf,
  drawnRuns,
  figuresOf,
  highestOf,
  labelOf,
  periodOf,
  recommendationOf,
  shortNumber,
} from "./replay-figures.js";

const [WIDTH, EDGE, LEFT, RIGHT] = [880, 24, 64, 856];
const PLOT = RIGHT - LEFT;
const NOTE_CHARACTERS = 135;
const MOST_TICKS = 9;
const TICK_MINUTES = [1, 2, 5, 10, 30, 60, 180, 360, 720, 1_440, 2_880, 10_080, 20_160, 43_200, 86_400];

// Blue and orange stay apart for readers who are colour-blind.
const STYLE = `
text{font-size:13px;font-family:system-ui,Helvetica,Arial,sans-serif;fill:#1f2328}
.title{font-size:17px;font-weight:600}.head{font-weight:600}.soft{font-size:12px;fill:#59636e}.end{text-anchor:end}.mid{text-anchor:middle}
.card{fill:#fff;stroke:#d1d9e0}.grid{stroke:#e3e7eb}.gap{fill:#8c959f;fill-opacity:.35}
path{fill:none;stroke-width:1.5;stroke-linejoin:round;stroke-linecap:round}
.value{stroke:#59636e;stroke-width:1}.run0{stroke:#0969da}.run1{stroke:#d45d00}.key{stroke-width:4}.limit{stroke-width:1;stroke-dasharray:3 5}
@media (prefers-color-scheme:dark){text{fill:#f0f6fc}.soft{fill:#9198a1}.card{fill:#0d1117;stroke:#3d444d}.grid{stroke:#262c36}
.value{stroke:#9198a1}.run0{stroke:#4493f8}.run1{stroke:#f0883e}}`;

const round = (value: number): number => Math.round(value * 10) / 10;
const cut = (words: string, most: number): string =>
  words.length > most ? `${words.slice(0, most - 1)}…` : words;

function text(x: number, y: number, words: string, style = ""): string {
  const escaped = words.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<text x="${round(x)}" y="${round(y)}" class="${style}">${escaped}</text>`;
}

const path = (style: string, steps: string): string => `<path class="${style}" d="${steps}"/>`;

/** A round number that can be halved, at or above `value`. */
function roundTop(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find((each) => each * unit >= value) ?? 10);
}

/** Through the lowest and highest value under each pixel, so that no spike is lost. The pen lifts in a gap. */
function line(values: Recording, yOf: (value: number) => number): string {
  let [steps, last] = ["", NaN];
  columnsOf(values, PLOT).forEach((column, x) => {
    const ys = column.flatMap((value) => (value === null ? [] : yOf(value)));
    if (ys[0] === undefined) return void (last = NaN);
    if (Number.isNaN(last)) steps += `M${LEFT + x} ${(last = ys[0])}`;
    const extremes = [Math.min(...ys), Math.max(...ys)].sort((a, b) => ys.indexOf(a) - ys.indexOf(b));
    for (const y of [...extremes, ys.at(-1) ?? last]) if (y !== last) steps += `V${(last = y)}`;
    steps += "h1";
    if (column.at(-1) === null) last = NaN;
  });
  return steps.replace(/(?:h1)+/g, (run) => `h${run.length / 2}`);
}

function ticksOf(range: Range): { x: number; label: string }[] {
  const span = range.steps * range.stepMs;
  const every = 60_000 * (TICK_MINUTES.find((minutes) => span / 60_000 / minutes < MOST_TICKS) ?? Infinity);
  const day = new Intl.DateTimeFormat("en-GB", {
    timeZone: "UTC",
    weekday: "short",
    day: "numeric",
    month: "short",
  });
  const ticks = [];
  for (let at = Math.ceil(range.from / every) * every; at < timeOf(range, range.steps); at += every) {
    const label = at % 86_400_000 === 0 ? day.format(at) : new Date(at).toISOString().slice(11, 16);
    ticks.push({ x: round(LEFT + ((at - range.from) / span) * PLOT), label });
  }
  return ticks;
}

export function replaySvg(replay: Replay): string[] {
  const { object, range, series, gaps } = replay;
  const [runs, figures] = [drawnRuns(replay), figuresOf(replay)];
  const notes = [recommendationOf(replay) ?? [], replay.notes].flat();
  const ticks = ticksOf(range);
  const parts = [text(EDGE, 34, cut(object, 55), "title"), text(RIGHT, 34, periodOf(replay), "soft end")];
  let y = 44;

  /** Draws a frame below what is there, and returns where a value lies in it. */
  function panel(title: string, top: number, height: number): (value: number) => number {
    const [upper, lower] = [y + 32, y + 32 + height];
    const yOf = (value: number): number => round(lower - (Math.max(value, 0) / top) * height);
    parts.push(
      text(LEFT, upper - 10, title, "head"),
      ...ticks.map(({ x }) => path("grid", `M${x} ${upper}V${lower}`)),
    );
    for (const value of [0, top / 2, top])
      parts.push(
        path("grid", `M${LEFT} ${yOf(value)}H${RIGHT}`),
        text(LEFT - 8, yOf(value) + 4, shortNumber(value), "soft end"),
      );
    // A series that comes and goes can have thousands of gaps under a few pixels.
    const xOf = (step: number): number => LEFT + (step / range.steps) * PLOT;
    const shaded = gaps.map(({ start, end }) => {
      const [x, width] = [Math.floor(xOf(start)), Math.ceil(xOf(end) - xOf(start))];
      return `<rect class="gap" x="${x}" y="${upper}" width="${width}" height="${height}"/>`;
    });
    parts.push(...new Set(shaded));
    y = lower;
    return yOf;
  }

  for (const { name, values } of series) {
    const yOf = panel(cut(name, 100), roundTop(highestOf(values)), 84);
    parts.push(path("value", line(values, yOf)));
  }
  const backlogs = runs.flatMap(({ served }) => (served ? [served.waiting] : []));
  if (backlogs.length > 0) {
    const yOf = panel("waiting items", roundTop(Math.max(...backlogs.map(highestOf))), 84);
    parts.push(...backlogs.map((values, index) => path(`run${index}`, line(values, yOf))));
  }
  const top = 2 * Math.ceil(roundTop(Math.max(...runs.map(({ peak }) => peak)) * 1.05) / 2);
  const legendY = y + 22;
  const yOf = panel("replicas", top, 168);
  const legend = [
    runs.some(({ maximum }) => maximum <= top) && "dashed: maximum",
    gaps.length > 0 && "shaded: no data",
  ];
  parts.push(text(RIGHT, legendY, legend.filter(Boolean).join(" · "), "soft end"));
  runs.forEach(({ replicas, maximum }, index) => {
    if (maximum <= top) parts.push(path(`run${index} limit`, `M${LEFT} ${yOf(maximum)}H${RIGHT}`));
    parts.push(path(`run${index}`, line(replicas, yOf)));
  });
  parts.push(
    ...ticks.filter(({ x }) => x < RIGHT - 12).map(({ x, label }) => text(x, y + 18, label, "soft mid")),
  );

  const figureX = (column: number): number => RIGHT - (figures.length - 1 - column) * (384 / figures.length);
  y += 48;
  parts.push(...figures.map(([name], column) => text(figureX(column), y, name, "soft end")));
  runs.forEach((run, index) => {
    y += 22;
    parts.push(path(`run${index} key`, `M${LEFT} ${y - 4}h18`), text(LEFT + 28, y, cut(labelOf(run), 56)));
    parts.push(...figures.map(([, of], column) => text(figureX(column), y, of(run), "head end")));
  });
  y += 12;
  for (const words of notes.flatMap(
    (note) => note.match(new RegExp(`\\S.{0,${NOTE_CHARACTERS}}(?= |$)`, "g")) ?? [],
  ))
    parts.push(text(EDGE, (y += 18), words, "soft"));

  const height = y + 18;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    `<style>${STYLE}</style>`,
    `<rect class="card" x=".5" y=".5" width="${WIDTH - 1}" height="${height - 1}" rx="8"/>`,
    ...parts,
    "</svg>",
  ];
}
