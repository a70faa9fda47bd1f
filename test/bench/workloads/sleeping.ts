// 1,000 sleeping ScaledObjects that poll every 5 s: under the first release, and under the shipped bundle.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../../lab/processes.js";
import { figure } from "../figures.js";
import { bothBundles, FIRST_RELEASE, useBundle } from "../first-release.js";
import { measurePolls, sleepingObject, startFleet, startPolling } from "../polls.js";

const TIMES = { warmUpSeconds: 45, seconds: 60 };

/** With these flags, `cluster.writes()` has each of Plimsoll's requests once: reads, watches and its Lease too. */
function auditEveryRequest() {
  const path = join(scratchFolder("audit"), "policy.json");
  const policy = {
    apiVersion: "audit.k8s.io/v1",
    kind: "Policy",
    omitStages: ["ResponseStarted", "ResponseComplete"],
    rules: [{ level: "Metadata", userGroups: ["system:serviceaccounts:plimsoll"] }],
  };
  writeFileSync(path, JSON.stringify(policy));
  return [`--audit-policy-file=${path}`];
}

export default async function () {
  const { shipped, released } = bothBundles();

  async function start(path) {
    useBundle(path);
    return startPolling(await startFleet(sleepingObject, 1_000, 5, auditEveryRequest()));
  }
  async function measure(polling) {
    const result = await measurePolls(polling, TIMES);
    const isMeasured = ({ time }) => time >= result.from && time < result.from + TIMES.seconds * 1000;
    return { ...result, requestsPerPoll: polling.cluster.writes().filter(isMeasured).length / result.polls };
  }

  // Side by side, each in a cluster of its own, so that the host's noise is the same for both.
  const [now, first] = await Promise.all([await start(shipped), await start(released)].map(measure));
  const cpuPerPoll = ({ millicores, polls }) => millicores / polls;
  return [
    figure("API requests per poll", now.requestsPerPoll, { digits: 3, atMost: 0.02 }),
    figure(`the same at ${FIRST_RELEASE}`, first.requestsPerPoll, { digits: 3 }),
    figure("CPU", now.millicores, { unit: "millicores" }),
    figure(`CPU per poll, against ${FIRST_RELEASE}`, cpuPerPoll(now) / cpuPerPoll(first), {
      unit: "times",
      digits: 2,
      atMost: 0.5,
    }),
    figure("polls kept", now.keptPercent, { unit: "%", digits: 1, atLeast: 95 }),
    figure("peak RSS", now.peakMiB, { unit: "MiB" }),
  ];
}
