// Which keys of which Secrets a trigger logs in with, and when each was last written. No value is looked at.
import { authenticationOf } from "../../credentials/authentication.js";
import { SECRET } from "../../resources/kinds.js";
import type { KubeObject, Manifest } from "../../resources/object.js";
import { triggerAuthentications } from "../../resources/trigger-authentication.js";
import type { TriggerSpec } from "../../resources/trigger.js";
import type { PodSpec } from "../../resources/workload.js";
import { referenceTo } from "../../sources/source.js";
import type { Chain } from "./chain.js";

interface Key {
  name: string;
  key: string;
  parameter: string;
  namespace: string;
}

/** The API server notes when each client last wrote to an object, and which fields are that client's. */
function writtenAt({ metadata }: KubeObject, key: string): string | undefined {
  const ofKey = (metadata.managedFields ?? []).filter(({ fieldsV1 = {} }) =>
    ["f:data", "f:stringData"].some((at) => `f:${key}` in (fieldsV1[at] ?? {})),
  );
  return (
    ofKey
      .map(({ time }) => time)
      .sort()
      .at(-1) ?? metadata.creationTimestamp
  );
}

async function keysOf(
  chain: Chain,
  { authenticationRef, metadata }: TriggerSpec,
  pod: PodSpec | undefined,
): Promise<Key[]> {
  const variables = pod?.containers?.flatMap(({ env = [] }) => env) ?? [];
  const fromEnv = Object.entries(metadata).flatMap(([parameter, variable]) => {
    const selector =
      parameter.endsWith("FromEnv") &&
      variables.find(({ name }) => name === variable)?.valueFrom?.secretKeyRef;
    return selector ? { name: "", ...selector, parameter, namespace: chain.namespace } : [];
  });
  if (!authenticationRef) return fromEnv;
  const reference = authenticationOf(chain.namespace, authenticationRef);
  const stored = await chain.cluster.fetch<Manifest>(reference).catch(() => undefined);
  const namespace = reference.namespace ?? chain.flags.clusterObjectNamespace ?? chain.server.namespace;
  const referred = triggerAuthentications.spec.safeParse(stored?.spec).data?.secretTargetRef ?? [];
  return [...referred.map((each) => ({ ...each, namespace })), ...fromEnv];
}

export async function describeLogins(
  chain: Chain,
  triggers: readonly TriggerSpec[],
  pod: PodSpec | undefined,
): Promise<string[]> {
  const keys = (await Promise.all(triggers.map((trigger) => keysOf(chain, trigger, pod)))).flat();
  const lines = keys.map(async ({ parameter, namespace, name, key }) => {
    const secret = await chain.cluster.fetch(referenceTo(SECRET, namespace, name)).catch(() => undefined);
    const time = secret && writtenAt(secret, key);
    const when = time ? `last changed at ${time}, ${chain.ago(time)}` : "which you may not read";
    return `${parameter} comes from the key ${key} of the Secret ${namespace}/${name}, ${when}`;
  });
  return [...new Set(await Promise.all(lines))];
}
