export const printJson = (value: unknown): void => console.log(JSON.stringify(value, null, 2));

/** Names and messages come from files and clusters, and must not steer the terminal or forge a line. */
export function printLines(lines: readonly string[]): void {
  console.log(lines.map((line) => line.replace(/\p{Cc}/gu, " ").trimEnd()).join("\n"));
}

export const warn = (message: string): void => console.error(`warning: ${message}`);

/** Pads each column to its widest cell. */
export function aligned(rows: readonly string[][], gap = "  "): string[] {
  const widths = rows[0]?.map((_, at) => rows.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), 0));
  return rows.map((row) =>
    row
      .map((cell, at) => cell.padEnd(widths?.[at] ?? 0))
      .join(gap)
      .trimEnd(),
  );
}
