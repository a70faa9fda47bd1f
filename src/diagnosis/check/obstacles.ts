// What keeps each namespace with KEDA: findings that would stop one of its objects, and rights that Plimsoll lacks.
import { authenticationOf } from "../../credentials/authentication.js";
import { EVENT_SOURCES, SCALED_JOB, SCALED_OBJECT } from "../../resources/kinds.js";
import type { Manifest } from "../../resources/object.js";
import type { TriggerSpec } from "../../resources/trigger.js";
import type { Scope } from "../scope.js";
import type { UserCluster } from "../user-cluster.js";
import type { ObjectReport } from "./report.js";
import { rightsToRun, type ServerRights } from "./server-rights.js";

type Scaled = Manifest & { spec?: { triggers?: TriggerSpec[] } };

const keyOf = (kind = "", { namespace = "", name }: { namespace?: string; name: string }): string =>
  `${kind}/${namespace}/${name}`;

/** What could not be checked holds a namespace too, as does what waits for a flag. */
const reasonsIn = ({ kind, name, findings }: ObjectReport): string[] =>
  findings
    .filter(({ severity, code }) => severity === "error" || code === "permission" || code === "unchecked")
    .map(({ message }) => `${kind} ${name}: ${message}`);

async function authenticationsOf(cluster: UserCluster, { metadata, spec }: Scaled): Promise<Manifest[]> {
  const references = (spec?.triggers ?? []).flatMap(({ authenticationRef }) => authenticationRef ?? []);
  const found = await Promise.all(
    // The object's own report says so if one is missing or cannot be read.
    references.map((each) =>
      cluster.fetch<Manifest>(authenticationOf(metadata.namespace ?? "", each)).catch(() => undefined),
    ),
  );
  return found.flatMap((object) => object ?? []);
}

export async function obstaclesByNamespace(
  scope: Scope,
  reports: ObjectReport[],
  clusterObjectNamespace: string,
  { missing }: ServerRights,
): Promise<Map<string, string[]>> {
  const { cluster } = scope;
  const reasons = new Map(reports.map((report) => [keyOf(report.kind, report), reasonsIn(report)]));
  const obstacles = new Map<string, string[]>();
  const add = (namespace = "", more: string[]): void =>
    void obstacles.set(namespace, [...new Set([...(obstacles.get(namespace) ?? []), ...more])]);

  for (const kind of [SCALED_OBJECT, SCALED_JOB]) {
    for (const object of (await scope.list<Scaled>(kind)) ?? []) {
      const { namespace } = object.metadata;
      // An authentication that nothing uses holds nothing, and a shared one holds each of its users.
      const used = await authenticationsOf(cluster, object);
      for (const each of [object, ...used])
        add(namespace, reasons.get(keyOf(each.kind, each.metadata)) ?? []);
      for (const right of (await missing?.(
        await rightsToRun(cluster, object, used, clusterObjectNamespace),
      )) ?? [])
        add(namespace, [`Plimsoll's ServiceAccount may not ${right}`]);
    }
  }
  for (const report of reports)
    if (report.namespace && EVENT_SOURCES.some(({ kind }) => kind === report.kind))
      add(report.namespace, reasonsIn(report));
  return obstacles;
}
