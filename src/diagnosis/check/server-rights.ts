// What Plimsoll's own ServiceAccount lacks to run an object. The user's rights say nothing about that.
import { type Right, serviceAccountMay } from "../../kube/access-review.js";
import {
  CLUSTER_ROLE_BINDING,
  CLUSTER_TRIGGER_AUTHENTICATION,
  CONFIG_MAP,
  EVENT,
  groupOf,
  HPA,
  JOB,
  type Kind,
  LEASE,
  POD,
  SCALED_JOB,
  SCALED_OBJECT,
  SECRET,
  SERVICE_ACCOUNT,
  TRIGGER_AUTHENTICATION,
} from "../../resources/kinds.js";
import type { Manifest } from "../../resources/object.js";
import { scaledObjects } from "../../resources/scaled-object.js";
import { triggerAuthentications } from "../../resources/trigger-authentication.js";
import { unlessForbidden, type UserCluster } from "../user-cluster.js";
import { type Result, unchecked } from "./keda-install.js";

const WATCH = ["list", "watch"];
const READ = ["get", ...WATCH];

const rights = ({ apiVersion, plural }: Kind, verbs: string[], more: Partial<Right> = {}): Right[] =>
  verbs.map((verb) => ({ verb, group: groupOf(apiVersion), resource: plural, ...more }));

/** Without these, the controllers do not start anywhere. */
const clusterRights = (ownNamespace: string): Right[] => [
  ...rights(LEASE, ["list", "watch"]),
  ...rights(POD, ["get", "list"]),
  ...rights(LEASE, ["get", "create", "update"], { namespace: ownNamespace }),
];

function authenticationRights({ kind, metadata, spec }: Manifest, clusterObjectNamespace: string): Right[] {
  const isShared = kind === CLUSTER_TRIGGER_AUTHENTICATION.kind;
  const namespace = isShared ? clusterObjectNamespace : metadata.namespace;
  const accounts = triggerAuthentications.spec.safeParse(spec).data?.boundServiceAccountToken ?? [];
  return [
    ...(isShared
      ? rights(CLUSTER_TRIGGER_AUTHENTICATION, WATCH)
      : rights(TRIGGER_AUTHENTICATION, WATCH, { namespace })),
    ...[SECRET, CONFIG_MAP].flatMap((store) => rights(store, READ, { namespace })),
    ...accounts.flatMap(({ serviceAccountName: name }) =>
      rights(SERVICE_ACCOUNT, ["create"], { namespace, subresource: "token", name }),
    ),
  ];
}

async function targetRights(
  cluster: UserCluster,
  object: Manifest,
  authentications: Manifest[],
): Promise<Right[]> {
  const { namespace } = object.metadata;
  const spec = scaledObjects.spec.safeParse(object.spec).data;
  // The review has already reported a spec or a kind that is wrong.
  const target =
    spec && (await cluster.workloads.discovery.kindOf(spec.scaleTargetRef).catch(() => undefined));
  if (!target) return [];
  const readsPodTemplate =
    spec.triggers.some(({ metadata = {} }) => Object.keys(metadata).some((key) => key.endsWith("FromEnv"))) ||
    authentications.some((each) => triggerAuthentications.spec.safeParse(each.spec).data?.env.length);
  return [
    ...rights(target, ["get", "update"], { namespace, subresource: "scale" }),
    ...(readsPodTemplate
      ? [target, SECRET, CONFIG_MAP].flatMap((kind) => rights(kind, READ, { namespace }))
      : []),
  ];
}

/** For a ScaledObject or ScaledJob, and the authentications that it refers to. */
export async function rightsToRun(
  cluster: UserCluster,
  object: Manifest,
  authentications: Manifest[],
  clusterObjectNamespace: string,
): Promise<Right[]> {
  const { namespace } = object.metadata;
  const isJob = object.kind === SCALED_JOB.kind;
  const kind = isJob ? SCALED_JOB : SCALED_OBJECT;
  return [
    ...rights(kind, [...READ, "patch"], { namespace }),
    ...rights(kind, ["patch"], { namespace, subresource: "status" }),
    ...rights(isJob ? JOB : HPA, [...READ, "create", isJob ? "patch" : "update", "delete"], { namespace }),
    ...rights(EVENT, ["create"], { namespace }),
    ...(isJob ? [] : await targetRights(cluster, object, authentications)),
    ...authentications.flatMap((each) => authenticationRights(each, clusterObjectNamespace)),
  ];
}

/** Such as `create, delete jobs.batch in shop`. */
function describeRights(missing: Right[]): string[] {
  const verbs = new Map<string, Set<string>>();
  for (const { verb, group, resource, subresource, name, namespace } of missing) {
    const what = [resource, group && `.${group}`, subresource && `/${subresource}`, name && ` ${name}`].join(
      "",
    );
    const where = namespace ? `${what} in ${namespace}` : `${what} cluster-wide`;
    verbs.set(where, (verbs.get(where) ?? new Set<string>()).add(verb));
  }
  return [...verbs].map(([where, each]) => `${[...each].join(", ")} ${where}`);
}

export interface ServerRights {
  finding: Result;
  /** Where Plimsoll is installed. */
  namespace?: string;
  /** Those that it lacks, in words. Absent where they cannot be tested. */
  missing?: (wanted: Right[]) => Promise<string[]>;
}

/** The ServiceAccount comes from the shipped binding, which no tenant can forge. */
export async function serverRights(cluster: UserCluster, given: string | undefined): Promise<ServerRights> {
  type Binding = { subjects?: { namespace?: string; name: string }[] };
  const bindings = await cluster.get<Binding>(CLUSTER_ROLE_BINDING, undefined, "plimsoll-cluster");
  const bound = bindings?.[0]?.subjects?.[0];
  const namespace = given ?? bound?.namespace;
  if (namespace === undefined) {
    if (!bindings) return { finding: unchecked("ClusterRoleBindings, to find Plimsoll's ServiceAccount") };
    const message = "Plimsoll is not installed, so its rights are not tested";
    return { finding: { severity: "note", message, remedy: "If it is, pass --server-namespace." } };
  }
  const account = { namespace, name: bound?.name ?? "plimsoll" };
  const may = (right: Right): Promise<boolean> =>
    cluster.once(JSON.stringify(right), () => serviceAccountMay(cluster.client, account, right));
  async function missing(wanted: Right[]): Promise<string[]> {
    const refused: Right[] = [];
    // Most rights are cluster-wide, and then one review serves every namespace.
    for (const right of wanted)
      if (!(await may({ ...right, namespace: undefined })) && !(await may(right))) refused.push(right);
    return describeRights(refused);
  }

  const subject = `Plimsoll's ServiceAccount ${namespace}/${account.name}`;
  const lacking = await unlessForbidden(missing(clusterRights(namespace)));
  if (!lacking) {
    const message = `not checked: you may not create SubjectAccessReviews, to test ${subject}`;
    return { namespace, finding: { severity: "warning", message } };
  }
  if (lacking.length === 0)
    return { namespace, missing, finding: { severity: "ok", message: `${subject} may run the controllers` } };
  const message = `${subject} may not ${lacking.join("; ")}, so its controllers cannot start`;
  const remedy = "Apply the roles of apiservice/rbac.yaml.";
  return { namespace, missing, finding: { severity: "error", message, remedy } };
}
