// What one replica costs under a quota.
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import type { Container, PodSpec } from "../../resources/workload.js";

/** By the name of the resource. */
export type Requests = ReadonlyMap<string, number>;

type Sized = Pick<Container, "resources">;

/** A limit with no request stands for it, as the API server has it. GPUs are usually written that way. */
const listedBy = ({ resources }: Sized): Record<string, string> => ({
  ...resources?.limits,
  ...resources?.requests,
});

/** As the scheduler adds them up. `pods` is how many make one replica, as in a parallel Job. */
export function requestsOf(pod: PodSpec, pods = 1): Requests {
  const { containers = [], initContainers = [] } = pod;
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
