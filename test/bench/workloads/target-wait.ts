// The controller's own step and a model of the HPA, over a simulated queue with real arrivals: four traces at a mean of
// 20 items a second, each with three pairs of target wait and start-up time. Time is simulated, and the seeds are fixed.
import {
  learnedRate,
  listTrigger,
  poisson,
  rateTrigger,
  replayQueue,
  statedRate,
  traceRates,
  worker,
} from "../../lab/closed-loop.js";
import { figure, mean } from "../figures.js";

const TIMINGS = [
  [30, 10],
  [30, 60],
  [120, 60],
];
/** For each trace, the timings that can be met with 1% late. In the others a burst outruns the start-up time. */
const ATTAINABLE = { "llm-code": [0, 2], "llm-conv": [0, 1, 2], "queue-batches": [], "queue-noisy": [0, 2] };

/** A pod finishes one item a second, so the textbook threshold equals the wait. */
const POLICIES = {
  threshold: { object: (wait) => worker([listTrigger(wait)]) },
  "two triggers": { object: (wait) => worker([listTrigger(wait), rateTrigger(1)]) },
  "learned rate": {
    object: (wait) => worker([listTrigger(wait)], learnedRate(wait)),
    worst: 1,
    late: 10,
    cost: 1.75,
  },
  "stated rate": { object: (wait) => worker([listTrigger(wait)], statedRate(wait)), worst: 1, cost: 2.2 },
};

export default async function () {
  const rows = [];
  const results = [];
  for (const [trace, attainable] of Object.entries(ATTAINABLE)) {
    const arrivals = poisson(await traceRates(trace, 20));
    for (const [index, [targetSeconds, startSeconds]] of TIMINGS.entries()) {
      const cells = [];
      for (const [policy, { object }] of Object.entries(POLICIES)) {
        const load = { arrivals, podRate: 1, startSeconds, targetSeconds };
        const { cost, late } = await replayQueue(object(targetSeconds), load);
        results.push({ policy, cost, late: 100 * late, isAttainable: attainable.includes(index) });
        cells.push(`${cost.toFixed(2)}, ${(100 * late).toFixed(1)}%`);
      }
      rows.push([`${trace}, wait ${targetSeconds} s, start ${startSeconds} s`, cells.join("; "), "", "", ""]);
    }
  }
  rows.unshift(["cost and share late", Object.keys(POLICIES).join("; "), "", "", ""]);
  for (const [name, targets] of Object.entries(POLICIES)) {
    const own = results.filter(({ policy }) => policy === name);
    const worst = Math.max(...own.filter(({ isAttainable }) => isAttainable).map(({ late }) => late));
    const percent = { unit: "%", digits: 1 };
    rows.push(
      figure(`${name}: mean late`, mean(own.map(({ late }) => late)), { ...percent, atMost: targets.late }),
      figure(`${name}: most late of the seven attainable`, worst, { ...percent, atMost: targets.worst }),
      figure(`${name}: geometric mean cost`, Math.exp(mean(own.map(({ cost }) => Math.log(cost)))), {
        digits: 2,
        atMost: targets.cost,
      }),
    );
  }
  return rows;
}
