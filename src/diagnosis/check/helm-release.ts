// Whether uninstalling a Helm release would delete a CRD.
import { gunzipSync } from "node:zlib";
import { parseManifests } from "../../sources/manifest-text.js";
import { referenceTo } from "../../sources/source.js";
import { type DataObject, valueIn } from "../../credentials/stored-values.js";
import { SECRET } from "../../resources/kinds.js";
import type { KubeObject } from "../../resources/object.js";
import type { UserCluster } from "../user-cluster.js";

export const KEEP = "helm.sh/resource-policy";

export interface Release {
  name: string;
  namespace: string;
}

export function releaseOf({ metadata }: KubeObject): Release | undefined {
  const { "meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace = "default" } =
    metadata.annotations ?? {};
  return name === undefined ? undefined : { name, namespace };
}

export const isKept = ({ metadata }: KubeObject): boolean => metadata.annotations?.[KEEP] === "keep";

/**
 * The objects of the release's latest revision, or `undefined` if its record cannot be read.
 * `helm uninstall` goes by these, and ignores an annotation that was put on the live object.
 */
export async function recordedObjects(
  cluster: UserCluster,
  { name, namespace }: Release,
): Promise<KubeObject[] | undefined> {
  const records = await cluster.list<DataObject>(SECRET, namespace, {
    labelSelector: `owner=helm,name=${name}`,
  });
  const revision = ({ metadata }: KubeObject): number => Number(metadata.labels?.version);
  const [latest] = records?.toSorted((a, b) => revision(b) - revision(a)) ?? [];
  const packed = latest && valueIn(referenceTo(SECRET, namespace, latest.metadata.name), latest, "release");
  if (packed === undefined) return undefined;
  const { manifest = "" } = JSON.parse(gunzipSync(Buffer.from(packed, "base64")).toString()) as {
    manifest?: string;
  };
  return parseManifests(manifest, name).objects.map(({ object }) => object);
}
