// The chart as the real Helm renders it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseManifests, run } from "../lab/cluster.js";
import { scratchFolder } from "../lab/processes.js";

/** Returns the objects by `KIND/NAMESPACE/NAME`. */
export async function render(values = {}, namespace = "plimsoll", chart = "apiservice/chart") {
  const file = join(scratchFolder("values"), "values.json");
  writeFileSync(file, JSON.stringify(values));
  const { stdout } = await run("helm", ["template", "plimsoll", chart, "-n", namespace, "-f", file]);
  return byName(parseManifests(stdout));
}

export const byName = (objects) =>
  Object.fromEntries(
    objects.map((object) => [
      [object.kind, object.metadata.namespace, object.metadata.name].filter(Boolean).join("/"),
      object,
    ]),
  );
export const podOf = (objects) => objects["Deployment/plimsoll/plimsoll"].spec.template.spec;
export const named = (objects, pattern) =>
  Object.keys(objects)
    .filter((name) => pattern.test(name))
    .sort();

/** Each right that the roles give to a ServiceAccount, as `VERB RESOURCE.GROUP`. */
export function rightsOf(objects) {
  const bound = Object.values(objects).flatMap(({ roleRef }) => roleRef?.name ?? []);
  const rights = Object.values(objects)
    .filter(({ rules, metadata }) => rules && bound.includes(metadata.name))
    .flatMap(({ rules }) => rules)
    .flatMap(({ apiGroups, resources, verbs }) =>
      apiGroups.flatMap((group) =>
        resources.flatMap((resource) => verbs.map((verb) => `${verb} ${resource}${group && "."}${group}`)),
      ),
    );
  return [...new Set(rights)].sort();
}
