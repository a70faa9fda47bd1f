// The last link: whether the workload has the ready pods that it wants.
import { counted } from "../../base/counted.js";
import type { ScaleTargetRef } from "../../resources/hpa.js";
import type { Readiness } from "../pods.js";
import { BrokenLink, type Chain } from "./chain.js";

export function checkPods(
  chain: Chain,
  { kind, name }: Pick<ScaleTargetRef, "kind" | "name">,
  readiness: Readiness | undefined,
): void {
  const { wanted = 0, ready, trouble } = readiness ?? {};
  const wants = `${kind} ${name} wants ${counted(wanted, "pod")}`;
  if (trouble)
    throw new BrokenLink(
      "pods",
      [`${wants}, and has ${ready || "none"} ready`, trouble.cause],
      trouble.remedy,
      trouble,
    );
  if (ready === undefined)
    chain.unchecked("pods", `you may not see whether the pods of ${kind} ${name} are ready`);
  else chain.ok("pods", `${wants}, and has ${ready} ready${ready < wanted ? "; the rest are starting" : ""}`);
}
