import { setTimeout as delay } from "node:timers/promises";

/** Calls `ask` again and again until `stop`, and keeps `{ sentAt, tookMs, status, body, value }` of each answer. */
export function startLoad(ask, { pauseMs = 200, onAnswer } = {}) {
  const answers = [];
  let stopped = false;
  const ended = (async () => {
    while (!stopped) {
      const sentAt = Date.now();
      const { status, body, value } = await ask().catch(({ message }) => ({ status: 0, body: { message } }));
      const answer = { sentAt, tookMs: Date.now() - sentAt, status, body, value };
      answers.push(answer);
      onAnswer?.(answer);
      await delay(pauseMs);
    }
  })();
  return {
    between: (from, to = Infinity) => answers.filter(({ sentAt }) => sentAt >= from && sentAt < to),
    async stop() {
      stopped = true;
      await ended;
      return answers;
    },
  };
}

/** The distinct ways in which answers failed. No answer at all is one of them. */
export const failuresIn = (answers) =>
  answers.length === 0
    ? ["no query was answered"]
    : [
        ...new Set(
          answers
            .filter(({ status }) => status !== 200)
            .map(({ status, body }) => `${status} ${body.message}`),
        ),
      ];
