// What someone on call needs beside a broken link: since when, the last good value, and what it does to the workload.
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { failureIn, reportsIn } from "../../plans/trouble.js";
import { triggerIndexOf } from "../../resources/names.js";
import { describeSince } from "../span.js";
import { describeLogins } from "./logins.js";
import type { BrokenLink, Link, Chain } from "./chain.js";

/** From here on the chain, a fault keeps a sleeping workload from waking. */
const STOP_WAKING = ["definition", "credentials", "controller", "reading"];

export async function describeBreakdown(chain: Chain, { found, facts }: BrokenLink): Promise<Link> {
  const { status, triggers = [], podSpec, isAsleep } = chain.subject;
  // A fault that has not reached status yet has no time.
  const since = facts.since ?? (failureIn(status) === undefined ? undefined : status?.troubleSince);
  const failed = reportsIn(status).filter(({ error }) => error);
  const values = failed.flatMap(({ metric, value, time }) =>
    value === undefined
      ? []
      : `the last good value${metric ? ` of ${metric}` : ""} was ${parseQuantity(value)}, recorded at ${time}`,
  );
  const indexes = failed.map(({ metric = "" }) => triggerIndexOf(metric) ?? 0);
  const suspects = triggers.filter((_, index) => indexes.length === 0 || indexes.includes(index));
  const details = [
    ...found.details,
    ...(since ? [describeSince(since, chain.cluster.now())] : []),
    ...values,
    ...(facts.wasRefused
      ? await describeLogins(chain, suspects, await podSpec?.().catch(() => undefined))
      : []),
    ...(STOP_WAKING.includes(found.link) && (await isAsleep?.())
      ? ["DOWN: it is at zero, and this keeps it from waking for work that waits"]
      : []),
  ];
  return { ...found, details, since };
}
