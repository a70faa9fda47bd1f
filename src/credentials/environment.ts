// Works out a container's variables as the kubelet would, but one at a time, so that a missing Secret
// fails only the triggers that need it.
import type { V1EnvVar } from "@kubernetes/client-node";
import { misconfigured } from "../../scalers/contract/index.js";
import { CONFIG_MAP, SECRET } from "../resources/kinds.js";
import type { Container, PodSpec } from "../resources/workload.js";
import { referenceTo } from "../sources/source.js";
import type { CredentialScope } from "./provider.js";
import { type DataObject, fetchRequired, isOutOfReach, requiredValue, valueIn } from "./stored-values.js";

// Each variable may repeat an earlier one, so lengths can double with every line.
const MAX_VALUE_LENGTH = 256 * 1024;
// Nothing here yields to other work, so one huge template could otherwise stall every query.
const MAX_LOOKUPS = 2_000;

export function containerOf({ containers = [] }: PodSpec, name: string | undefined): Container {
  const container = name ? containers.find((it) => it.name === name) : containers[0];
  if (container) return container;
  throw misconfigured(`the workload has no container${name ? ` named "${name}"` : ""}`);
}

/** A reference ends at the first `)`. Looking for one past the last would take quadratic time. */
function piecesOf(template: string): string[] {
  const end = template.lastIndexOf(")") + 1;
  return [...template.slice(0, end).split(/(\$\$|\$\([^)]*\))/), ...template.slice(end).split(/(\$\$)/)];
}

export class Environment {
  readonly #values = new Map<V1EnvVar, Promise<string | undefined>>();
  #lookups = 0;

  constructor(
    private readonly scope: CredentialScope,
    private readonly container: Container,
  ) {}

  /** `visible` counts the entries of `env` that come before the one being expanded. */
  async get(name: string, visible = Infinity): Promise<string | undefined> {
    this.#countLookup();
    const entries = this.container.env ?? [];
    for (let position = Math.min(visible, entries.length) - 1; position >= 0; position--) {
      const entry = entries[position];
      if (entry?.name !== name) continue;
      this.#countLookup();
      const pending = this.#values.get(entry) ?? this.#valueOf(entry, position);
      this.#values.set(entry, pending);
      const value = await pending;
      if (value !== undefined) return value;
    }
    return this.#fromBulkSources(name);
  }

  #countLookup(): void {
    if (++this.#lookups > MAX_LOOKUPS)
      throw misconfigured(`the workload's variables take more than the limit of ${MAX_LOOKUPS} lookups`);
  }

  async #valueOf({ name, value = "", valueFrom }: V1EnvVar, position: number): Promise<string | undefined> {
    if (!valueFrom) return this.#expand(name, value, position);
    const selector = valueFrom.secretKeyRef ?? valueFrom.configMapKeyRef;
    // Field references have a value only inside a pod.
    if (!selector) return undefined;
    const reference = referenceTo(
      valueFrom.secretKeyRef ? SECRET : CONFIG_MAP,
      this.scope.namespace,
      selector.name ?? "",
    );
    if (selector.optional && isOutOfReach(this.scope, reference)) return undefined;
    if (!selector.optional) return requiredValue(this.scope, reference, selector.key);
    const object = await this.scope.fetch<DataObject>(reference);
    return object && valueIn(reference, object, selector.key);
  }

  async #expand(name: string, template: string, position: number): Promise<string> {
    let expanded = "";
    for (const piece of piecesOf(String(template))) {
      const variable = /^\$\(([^)]*)\)$/.exec(piece)?.[1];
      const replacement = variable === undefined ? undefined : await this.get(variable, position);
      expanded += piece === "$$" ? "$" : (replacement ?? piece);
      if (expanded.length > MAX_VALUE_LENGTH) {
        throw misconfigured(`the variable ${name} expands past the limit of ${MAX_VALUE_LENGTH / 1024} KiB`);
      }
    }
    return expanded;
  }

  async #fromBulkSources(name: string): Promise<string | undefined> {
    for (const { prefix = "", secretRef, configMapRef } of (this.container.envFrom ?? []).toReversed()) {
      this.#countLookup();
      const source = secretRef ?? configMapRef;
      if (!source || !name.startsWith(prefix)) continue;
      const reference = referenceTo(secretRef ? SECRET : CONFIG_MAP, this.scope.namespace, source.name ?? "");
      // As in KEDA. Most workloads have some Secret in `envFrom`, and could otherwise use no ConfigMap beside it.
      if (isOutOfReach(this.scope, reference)) continue;
      // A missing source may be the one that sets the variable, and an earlier one would give a wrong value.
      const { fetch } = this.scope;
      const object = await (source.optional ? fetch(reference) : fetchRequired(fetch, reference));
      const value = object && valueIn(reference, object, name.slice(prefix.length));
      if (value !== undefined) return value;
    }
    return undefined;
  }
}

/** Shared by a definition's triggers, so that the limit on lookups holds for all of them together. */
const environments = new WeakMap<CredentialScope, Map<Container, Environment>>();

export async function variable(
  scope: CredentialScope,
  containerName: string | undefined,
  name: string,
): Promise<string | undefined> {
  const container = containerOf(await scope.podSpec(), containerName);
  const known = environments.get(scope) ?? new Map<Container, Environment>();
  const environment = known.get(container) ?? new Environment(scope, container);
  environments.set(scope, known.set(container, environment));
  return environment.get(name);
}
