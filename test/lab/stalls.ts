// A starved replica misses the aggregator's 5 s probe. Every query then fails until the next probe, and the commands
// rightly say so, in whichever tests are running.
import pLimit from "p-limit";
import { plimsoll } from "./command.js";
import { until } from "./wait.js";

const UNREACHED = /gets no answer|the API server answered 503|currently unable to handle the request/;

/** Twenty commands that start at once are what starves it. */
const fewAtOnce = pLimit(4);

/** As `plimsoll`, but it runs again while it says that the aggregator cannot reach a replica that is running. */
export function whileServed(cluster, args) {
  const command = () => fewAtOnce(() => plimsoll(args));
  // A history keeps its rows about an outage.
  if (args[0] === "history" || !cluster.replicas.some(({ process }) => process.alive)) return command();
  return until("the aggregator reaches Plimsoll", async () => {
    const result = await command();
    const said = JSON.stringify(result);
    if (!UNREACHED.test(said)) return result;
    await cluster.untilAvailable();
    throw new Error(said);
  });
}
