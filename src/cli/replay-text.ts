// A replay in the terminal: a chart for each series and each run, then the figures.
import type { Replay } from "../diagnosis/replay/index.js";
import type { Recording } from "../diagnosis/replay/range.js";
import { aligned } from "./output.js";
import {
  columnsOf,
  drawnRuns,
  figuresOf,
  highestOf,
  labelOf,
  minuteOf,
  periodOf,
  recommendationOf,
  shortNumber,
} from "./replay-figures.js";

const BLOCKS = " ▁▂▃▄▅▆▇█";
const GAP = "░";
const MARGIN = 6;

/** Each column shows its highest value. A gap that is narrower than a column shows on the axis. */
function chart(title: string, values: Recording, top: number, rows: number, width: number): string[] {
  const columns = columnsOf(values, width);
  const eighths = columns.map((column) =>
    column.every((value) => value === null) ? null : Math.ceil((highestOf(column) / (top || 1)) * rows * 8),
  );
  const lines = Array.from({ length: rows }, (_, row) => {
    const below = (rows - 1 - row) * 8;
    const cells = eighths.map((height) =>
      height === null ? GAP : BLOCKS[Math.min(Math.max(height - below, 0), 8)],
    );
    return `${(row === 0 ? shortNumber(top) : "").padStart(MARGIN)} ${row === 0 ? "┤" : "│"}${cells.join("")}`;
  });
  const axis = columns.map((column) => (column.includes(null) ? GAP : "─")).join("");
  return [title, ...lines, `${"0".padStart(MARGIN)} └${axis}`];
}

function table(replay: Replay): string[] {
  const figures = figuresOf(replay);
  const rows = [
    [...figures.map(([name]) => name.toUpperCase()), "RUN"],
    ...replay.runs.map((run) => [...figures.map(([, of]) => of(run)), labelOf(run)]),
  ];
  return aligned(rows, "   ");
}

/** With the flags that repeat the run, which also say what to change in the manifest. */
function recommendation(replay: Replay): string[] {
  const sentence = recommendationOf(replay);
  const set = replay.runs[replay.recommended ?? -1]?.set ?? [];
  return sentence ? [sentence, ...set.map((each) => `  --set '${each}'`), ""] : [];
}

export function replayLines(replay: Replay, terminalWidth: number): string[] {
  const { object, range, series, gaps, notes } = replay;
  const runs = drawnRuns(replay);
  const width = Math.min(Math.max(terminalWidth, 50), 160) - MARGIN - 2;
  const peak = Math.max(...runs.map((run) => run.peak));
  const [from, until] = [minuteOf(range, 0), minuteOf(range, range.steps)];
  const legend = gaps.length > 0 && width > 50 ? `    ${GAP} no data` : "";
  return [
    `${object}, ${periodOf(replay)}`,
    "",
    ...series.flatMap(({ name, values }) => chart(name, values, highestOf(values), 3, width)),
    ...runs.flatMap((run) => chart(`replicas, ${labelOf(run)}`, run.replicas, peak, 5, width)),
    " ".repeat(MARGIN + 2) + (from + legend).padEnd(width - until.length) + until,
    "",
    ...table(replay),
    "",
    ...recommendation(replay),
    ...notes,
  ];
}
