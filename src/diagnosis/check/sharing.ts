// `check --cluster`: the commands that let each ClusterTriggerAuthentication's present users go on using it.
import { allows, commandToAllow } from "../../credentials/authentication.js";
import { CLUSTER_TRIGGER_AUTHENTICATION } from "../../resources/kinds.js";
import type { Manifest } from "../../resources/object.js";
import { valueAt } from "../../rules/fields.js";
import type { Entry } from "./report.js";

/** An ExternalMetric's spec is its one trigger. */
function sharedBy({ spec }: Manifest): unknown[] {
  const triggers = valueAt(spec, ["triggers"]);
  return (Array.isArray(triggers) ? triggers : [spec])
    .filter(
      (trigger) => valueAt(trigger, ["authenticationRef", "kind"]) === CLUSTER_TRIGGER_AUTHENTICATION.kind,
    )
    .map((trigger) => valueAt(trigger, ["authenticationRef", "name"]));
}

export function namespacesToAllow(objects: readonly Manifest[]): Entry[] {
  const users = new Map<unknown, Set<string>>();
  for (const object of objects)
    for (const name of sharedBy(object))
      users.set(name, (users.get(name) ?? new Set<string>()).add(object.metadata.namespace ?? ""));

  return objects
    .filter(({ kind }) => kind === CLUSTER_TRIGGER_AUTHENTICATION.kind)
    .flatMap((shared) => {
      const { name } = shared.metadata;
      const refused = [...(users.get(name) ?? [])].filter((namespace) => !allows(shared, namespace)).sort();
      if (refused.length === 0) return [];
      const message = `${shared.kind} ${name} is used in ${refused.join(", ")}, which it does not list. To allow that, run:`;
      return {
        severity: "warning",
        code: "allowed-namespaces",
        message,
        remedy: commandToAllow(shared, refused),
      };
    });
}
