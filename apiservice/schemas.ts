// Writes JSON Schemas for editors and kubeconform to schemas/, or to the folder that is given.
// Unlike the CRDs, they know each trigger type's parameters.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { defaultOf, typeOf } from "../docs/generate.js";
import { allBuiltInScalers } from "../scalers/built-in.js";
import type { Scaler } from "../scalers/contract/index.js";
import { ENV_SUFFIX, RETIRED_KEY, sourcesOf, spellingsOf } from "../scalers/contract/parameters.js";
import { customResources } from "../src/resources/custom-resources.js";
import { groupOf } from "../src/resources/kinds.js";
import type { Resource } from "../src/resources/validation.js";

interface Schema {
  type?: string | string[];
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
  [keyword: string]: unknown;
}

const DRAFT = "http://json-schema.org/draft-07/schema#";

const text = (description: string): Schema => ({
  type: ["string", "number", "boolean", "null"],
  description,
});

function metadataOf(scaler: Scaler): Schema {
  const properties: Record<string, Schema> = { [RETIRED_KEY]: text("Not read.") };
  const required: string[] = [];
  for (const [name, parameter] of Object.entries(scaler.parameters)) {
    const sources = sourcesOf(parameter);
    const fallback = defaultOf(scaler, parameter);
    const description = `${parameter.doc} Type: ${typeOf(parameter.schema)}.${fallback && ` Default: ${fallback}.`}`;
    for (const spelling of spellingsOf(name, parameter)) {
      if (sources.includes("metadata")) properties[spelling] = text(description);
      if (sources.includes("env"))
        properties[spelling + ENV_SUFFIX] = text(`The workload's variable that holds ${name}.`);
    }
    // Any other may come from a TriggerAuthentication or under another name, which only `plimsoll check` can tell.
    if (fallback === "required" && sources.join() === "metadata" && !parameter.aliases) required.push(name);
  }
  return { properties, required, additionalProperties: scaler.passesMetadataOn === true };
}

const RESOURCE_METADATA: Schema = {
  properties: { value: text("A percentage or a quantity."), containerName: text("Only this container.") },
  required: ["value"],
  additionalProperties: false,
};

/** A type that is not listed may be a plug-in's, so it passes. */
function withParameters(trigger: Schema, metadata: Map<string, Schema>): void {
  Object.assign(trigger.properties?.type ?? {}, { examples: [...metadata.keys()] });
  trigger.allOf = [...metadata].map(([type, schema]) => ({
    if: { properties: { type: { const: type } }, required: ["type"] },
    then: { properties: { metadata: schema }, required: schema.required?.length ? ["metadata"] : [] },
  }));
}

function schemaOf(
  { apiVersion, kind, description, spec }: Resource<unknown>,
  metadata: Map<string, Schema>,
): Schema {
  const specSchema = z.toJSONSchema(spec, {
    io: "input",
    target: "draft-7",
    override({ jsonSchema }) {
      const schema = jsonSchema as Schema;
      const { properties, required = [] } = schema;
      if (!properties) return;
      schema.additionalProperties ??= false;
      // Helm renders an unset value as null, which the API server drops.
      for (const [name, field] of Object.entries(properties))
        if (!required.includes(name) && field.type)
          properties[name] = {
            ...field,
            type: [...new Set([field.type, "null"].flat())],
            enum: field.enum && [...new Set([...field.enum, null])],
          };
      if (properties.type && properties.metadata && properties.authenticationRef)
        withParameters(schema, metadata);
    },
  });
  return {
    $schema: DRAFT,
    description,
    type: "object",
    properties: {
      apiVersion: { enum: [apiVersion] },
      kind: { enum: [kind] },
      metadata: { type: "object" },
      spec: { ...(specSchema as Schema), $schema: undefined },
      status: {},
    },
    required: ["apiVersion", "kind", "metadata", "spec"],
    additionalProperties: false,
  };
}

/** By path. The paths are those of kubeconform's `{{.Group}}/{{.ResourceKind}}_{{.ResourceAPIVersion}}.json`. */
export async function jsonSchemas(): Promise<Record<string, Schema>> {
  const metadata = new Map([
    ...["cpu", "memory"].map((type) => [type, RESOURCE_METADATA] as const),
    ...(await allBuiltInScalers()).map((scaler) => [scaler.type, metadataOf(scaler)] as const),
  ]);
  const files: Record<string, Schema> = {};
  const anyKind: Schema[] = [];
  for (const resource of customResources) {
    const { apiVersion, kind } = resource;
    const path = `${groupOf(apiVersion)}/${kind.toLowerCase()}_${apiVersion.split("/")[1]}.json`;
    files[path] = schemaOf(resource, metadata);
    const properties = { apiVersion: { const: apiVersion }, kind: { const: kind } };
    anyKind.push({ if: { properties, required: ["apiVersion", "kind"] }, then: { $ref: path } });
  }
  return { ...files, "all.json": { $schema: DRAFT, allOf: anyKind } };
}

if (process.argv[1] === import.meta.filename) {
  for (const [name, schema] of Object.entries(await jsonSchemas())) {
    const path = join(process.argv[2] ?? "schemas", name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, JSON.stringify(schema));
  }
}
