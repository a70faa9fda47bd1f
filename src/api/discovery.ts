// While discovery fails, no namespace in the cluster can be deleted. So it comes from memory alone.
import { METRICS_APIS, type MetricsApi } from "../resources/metrics-apis.js";
import { jsonAs } from "./content.js";

const DISCOVERY_GROUP = "apidiscovery.k8s.io";
const DISCOVERY_KIND = "APIGroupDiscoveryList";

// No name that a user chose is listed: kubectl would take a metric named `deploy` for a resource, in the whole
// cluster. Clients take an empty list for a failure, and `externalmetrics` would shadow the CRD.
export const PLACEHOLDER = "plimsoll-placeholder";
// Any other verb would bring the garbage collector and the namespace controller here.
const VERBS = ["get"];

export const GROUPS = [...new Set(METRICS_APIS.map(({ group }) => group))];

const versionsOf = (name: string): MetricsApi[] => METRICS_APIS.filter(({ group }) => group === name);

function groupEntry(name: string): object {
  const versions = versionsOf(name).map(({ apiVersion, version }) => ({ groupVersion: apiVersion, version }));
  return { name, versions, preferredVersion: versions[0] };
}

export const apiGroup = (name: string): object => ({
  kind: "APIGroup",
  apiVersion: "v1",
  ...groupEntry(name),
});

export const API_GROUP_LIST = { kind: "APIGroupList", apiVersion: "v1", groups: GROUPS.map(groupEntry) };

/** The version of aggregated discovery that each media type asks for. */
export const AGGREGATED_VERSIONS: ReadonlyMap<string, string> = new Map(
  ["v2", "v2beta1"].map((name) => [jsonAs(DISCOVERY_GROUP, name, DISCOVERY_KIND), name]),
);

export const resourceList = ({ apiVersion, listKind }: MetricsApi): object => ({
  kind: "APIResourceList",
  apiVersion: "v1",
  groupVersion: apiVersion,
  resources: [{ name: PLACEHOLDER, singularName: "", namespaced: true, kind: listKind, verbs: VERBS }],
});

function aggregatedVersion({ group, version, listKind }: MetricsApi): object {
  const placeholder = {
    resource: PLACEHOLDER,
    singularResource: "",
    scope: "Namespaced",
    responseKind: { group, version, kind: listKind },
    verbs: VERBS,
  };
  return { version, freshness: "Current", resources: [placeholder] };
}

export const aggregatedDiscovery = (discoveryVersion: string): object => ({
  kind: DISCOVERY_KIND,
  apiVersion: `${DISCOVERY_GROUP}/${discoveryVersion}`,
  metadata: {},
  items: GROUPS.map((name) => ({ metadata: { name }, versions: versionsOf(name).map(aggregatedVersion) })),
});
