// What one replica costs under a quota.
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import type { MemberStatus } from "../../resources/scaling-quota.js";
import type { Container, PodSpec } from "../../resources/workload.js";

/** By the name of the resource. */
export type Requests = ReadonlyMap<string, number>;

/** Costs are added up and compared in whole thousandths. */
export const milli = (amount: number): number => Math.round(amount * 1000);

/** A share that was given for cheaper replicas allows no more of them, since the room may be another member's. */
export const isOutdated = (stored: Pick<MemberStatus, "cost"> | undefined, cost = 0): boolean =>
  stored !== undefined && milli(cost) > milli(stored.cost ?? 1);

type Sized = Pick<Container, "resources">;

/** A limit with no request stands for it, as the API server has it. GPUs are usually written that way. */
const listedBy = ({ resources }: Sized): Record<string, string> => ({
  ...resources?.limits,
  ...resources?.requests,
});

/** As the scheduler adds them up. `pods` is how many make one replica, as in a parallel Job. */
export function requestsOf(pod: PodSpec, pods = 1): Requests {
  // A ScaledJob's template is stored as written, and Helm renders an empty list as null.
  const [containers, initContainers] = [pod.containers ?? [], pod.initContainers ?? []];
  const totalOf = (resource: string): number => {
    const requestOf = (sized: Sized): number =>
      Math.max(parseQuantity(String(listedBy(sized)[resource])) ?? 0, 0);
    let sidecars = 0;
    let whileStarting = 0;
    for (const container of initContainers) {
      whileStarting = Math.max(whileStarting, sidecars + requestOf(container));
      if (container.restartPolicy === "Always") sidecars += requestOf(container);
    }
    const whileRunning = containers.reduce((sum, container) => sum + requestOf(container), sidecars);
    return requestOf(pod) || Math.max(whileStarting, whileRunning);
  };
  const resources = new Set(
    [pod, ...initContainers, ...containers].flatMap((sized) => Object.keys(listedBy(sized))),
  );
  return new Map([...resources].map((resource) => [resource, pods * totalOf(resource)]));
}

/** For each resource, the most that any of them requests. */
export function largestOf(all: Iterable<Requests>): Requests {
  const largest = new Map<string, number>();
  for (const requests of all)
    for (const [resource, amount] of requests)
      largest.set(resource, Math.max(amount, largest.get(resource) ?? 0));
  return largest;
}
