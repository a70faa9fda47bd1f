import { figure } from "../figures.js";
import { measurePolls } from "../job-polls.js";

export default async function () {
  const { peakMiB, millicores, firstRoundSeconds, keptPercent } = await measurePolls(500);
  return [
    figure("peak RSS", peakMiB, { unit: "MiB", atMost: 160, keda: "250 MiB" }),
    figure("CPU", millicores, { unit: "millicores", atMost: 70, keda: "70 millicores" }),
    figure("start until each was polled", firstRoundSeconds, {
      unit: "s",
      digits: 1,
      atMost: 15,
      keda: "215 s",
    }),
    figure("polls kept", keptPercent, { unit: "%", digits: 1 }),
  ];
}
