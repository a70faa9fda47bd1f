// Whether the controller's writes for an object get through.
import { SLOW_MS } from "../../controllers/runtime/gateway.js";
import { conditionOf, STATUS_BLOCKED, WRITE_BLOCKED } from "../../plans/conditions.js";
import type { Status } from "../../plans/step.js";
import { EVENT } from "../../resources/kinds.js";
import type { Manifest } from "../../resources/object.js";
import { BrokenLink, type Chain } from "./chain.js";

/** An Event that goes on is renewed after each attempt, and attempts are at most this far apart. */
const EVENT_LASTS_MS = 180_000;
/** A write is stamped before the webhooks see it, so a slow one that got through is older than its own Event. */
const STAMP_LEADS_MS = SLOW_MS + 2_000;

const REMEDY =
  "Mend the admission webhook, policy or RBAC rule that the message points to. To list the webhooks: " +
  "kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations";

export function checkWrites({ status }: Manifest<Status>): void {
  const blocked = conditionOf(status, WRITE_BLOCKED);
  if (blocked?.status !== "True") return;
  const remedy =
    blocked.reason === "QuotaExceeded"
      ? "Raise the ResourceQuota, or wait for room under it. Finished Jobs count until they are deleted."
      : REMEDY;
  throw new BrokenLink("controller", blocked.message ?? "", remedy);
}

/** Status cannot say that it is not being written, so an Event does. */
export async function checkStatusWrites(chain: Chain, { metadata }: Manifest): Promise<void> {
  const fieldSelector = `involvedObject.uid=${metadata.uid},reason=${STATUS_BLOCKED}`;
  type Event = { message: string; lastTimestamp: string };
  const events = await chain.cluster.list<Event>(EVENT, chain.namespace, { fieldSelector });
  const last = events?.toSorted((a, b) => Date.parse(a.lastTimestamp) - Date.parse(b.lastTimestamp)).at(-1);
  if (!last) return;
  const seenAt = Date.parse(last.lastTimestamp);
  const isOver = metadata.managedFields?.some(
    ({ subresource, time = "" }) => subresource === "status" && Date.parse(time) >= seenAt - STAMP_LEADS_MS,
  );
  if (isOver || chain.cluster.now() - seenAt > EVENT_LASTS_MS) return;
  throw new BrokenLink(
    "controller",
    [last.message, `seen ${chain.ago(last.lastTimestamp)}; status may be out of date`],
    REMEDY,
  );
}
