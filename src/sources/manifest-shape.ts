// What an API server would refuse in a manifest before it looked at the values.
import { type FieldPath, fieldProblem, type Problem } from "../../scalers/contract/problem.js";
import { didYouMean } from "../../scalers/contract/spelling.js";
import { customResources } from "../resources/custom-resources.js";
import { unknownField, unknownFields } from "../resources/json-schema.js";
import { EXTERNAL_METRIC, groupOf } from "../resources/kinds.js";
import type { KubeObject } from "../resources/object.js";
import type { Resource } from "../resources/validation.js";
import type { FileObject } from "./manifest-text.js";
import { isRecord } from "./manifest-values.js";

const OUR_GROUPS = customResources.map(({ apiVersion }) => groupOf(apiVersion));
const OUR_KINDS = customResources.map(({ kind }) => kind);
const TOP_FIELDS = ["apiVersion", "kind", "metadata", "spec", "status", "sops", "$patch"];
const METADATA_FIELDS = [
  ...["name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"],
  ...["uid", "resourceVersion", "generation", "selfLink", "managedFields"],
  ...["creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"],
];
const NAME = /^(?!.{254})[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/;

export const resourceOf = ({ apiVersion, kind }: KubeObject): Resource<unknown> | undefined =>
  customResources.find((resource) => resource.apiVersion === apiVersion && resource.kind === kind);

const strayFields = (record: object, known: string[], path: FieldPath): Problem[] =>
  Object.keys(record)
    .filter((key) => !known.includes(key))
    .map((key) => unknownField([...path, key], known));

const isTextMap = (value: unknown = {}): boolean =>
  isRecord(value) && Object.values(value).every((each) => typeof each === "string");

function* metadataProblems({ metadata }: KubeObject): Iterable<Problem> {
  const { name, namespace = "" } = metadata;
  const invalid = (field: string, predicate: string): Problem =>
    fieldProblem("invalid", ["metadata", field], predicate);
  if (typeof name !== "string") yield invalid("name", "is required");
  else if (!NAME.test(name)) yield invalid("name", 'must be lower-case letters, digits, "-" and "."');
  if (typeof namespace !== "string") yield invalid("namespace", "must be text");
  if (!isTextMap(metadata.labels)) yield invalid("labels", "must map names to text");
  if (!isTextMap(metadata.annotations)) yield invalid("annotations", "must map names to text");
}

/** Nothing for another product's object. */
export function shapeProblems(object: FileObject["object"]): Problem[] {
  const resource = resourceOf(object);
  if (resource) {
    return [
      ...metadataProblems(object),
      ...strayFields(object.metadata, METADATA_FIELDS, ["metadata"]),
      ...strayFields(object, TOP_FIELDS, []),
      ...unknownFields(resource, object.spec),
    ];
  }
  const group = groupOf(object.apiVersion);
  const meant = customResources.find(({ kind }) => kind === object.kind);
  // Other products have an ExternalMetric too.
  if (meant && (meant.kind !== EXTERNAL_METRIC.kind || didYouMean(group, OUR_GROUPS)))
    return [fieldProblem("invalid", ["apiVersion"], `must be ${meant.apiVersion} for a ${meant.kind}`)];
  if (!OUR_GROUPS.includes(group)) return [];
  return [fieldProblem("invalid", ["kind"], `is not known${didYouMean(object.kind, OUR_KINDS)}`)];
}
