import { figure } from "../figures.js";
import { measurePolls } from "../job-polls.js";

export default async function () {
  const { peakMiB, millicores, firstRoundSeconds, keptPercent } = await measurePolls(5_000);
  return [
    figure("peak RSS", peakMiB, { unit: "MiB", atMost: 400 }),
    figure("CPU", millicores, { unit: "millicores" }),
    figure("start until each was polled", firstRoundSeconds, { unit: "s", digits: 1 }),
    figure("polls kept", keptPercent, { unit: "%", digits: 1, atLeast: 95 }),
  ];
}
