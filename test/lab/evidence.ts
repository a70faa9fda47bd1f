// A failed test shows what Plimsoll logged while it ran, since a race seldom shows twice.
const SHOWN_LINES = 30;
const watched = [];

export const keepEvidenceOf = (started) => watched.push(started);

/** For `beforeEach`. */
export function showLogsOnFailure({ onTestFailed }) {
  const marks = watched.map(({ output }) => output.length);
  onTestFailed(({ task }) => {
    const lines = watched
      .flatMap(({ pid, output }, index) =>
        output
          .slice(marks[index])
          .split("\n")
          .filter((line) => line && !line.includes("wrote to the cluster"))
          .map((line) => `[${pid}] ${line}`),
      )
      .slice(-SHOWN_LINES);
    if (lines.length > 0) task.result.errors[0].message += `\n\nPlimsoll logged:\n${lines.join("\n")}`;
  });
}
