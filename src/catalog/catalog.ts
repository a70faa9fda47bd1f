// Says what a name means now. It resolves each object once, and again when it or anything it refers to changes.
import { addTo } from "../base/counts.js";
import { keptKey, type KeptSecrets } from "../credentials/kept-secrets.js";
import type { KeptSecret, StoredSecret } from "../credentials/provider.js";
import type { Kind } from "../resources/kinds.js";
import { keyOf, type Manifest, objectKey, sameSpec } from "../resources/object.js";
import {
  type DefinitionKind,
  externalMetricKind,
  scaledJobKind,
  scaledObjectKind,
} from "../rules/definition-kinds.js";
import { type Definition, type Policy, type Resolved, resolveDefinition } from "./definition.js";
import { MetricNames } from "./metric-names.js";
import { type Fetch, type ObjectSource, referenceKey } from "../sources/source.js";

interface Entry {
  kind: DefinitionKind<unknown>;
  object: Manifest;
  resolved?: Promise<Resolved<unknown>>;
  definition?: Definition<unknown>;
  references: Set<string>;
}

const readingKeysOf = ({ definition }: Entry): string[] =>
  definition?.triggers.flatMap(({ binding }) => binding?.key ?? []) ?? [];

const KINDS: readonly DefinitionKind<unknown>[] = [externalMetricKind, scaledObjectKind, scaledJobKind];

const entryKey = ({ resource }: DefinitionKind<unknown>, key: string): string => `${resource.kind} ${key}`;

export class Catalog {
  readonly metricNames: MetricNames;
  readonly #entries = new Map<string, Entry>();
  readonly #dependents = new Map<string, Set<Entry>>();
  readonly #readers = new Map<string, number>();
  readonly #listeners: ((kind: Kind, key: string) => void)[] = [];

  constructor(
    readonly source: ObjectSource,
    private readonly policy: Policy,
    private readonly secrets: KeptSecrets,
  ) {
    this.metricNames = new MetricNames(source.store(externalMetricKind.resource));
    for (const kind of KINDS) {
      source.store(kind.resource).onChange((before, after) => {
        const key = entryKey(kind, keyOf((after ?? before) as Manifest));
        const entry = this.#entries.get(key);
        if (!entry) return;
        if (after && sameSpec(entry.object, after)) entry.object = after;
        else if (after) this.#resolve(kind, after);
        else if (this.#entries.delete(key)) this.#release(entry);
      });
    }
    const resolveDependents = (key: string): void => {
      for (const entry of [...(this.#dependents.get(key) ?? [])]) {
        const { kind, object } = entry;
        if (this.#entries.get(entryKey(kind, keyOf(object))) !== entry) continue;
        this.#resolve(kind, object);
        for (const listener of this.#listeners) listener(kind.resource, keyOf(object));
      }
    };
    source.onReferenceChange(resolveDependents);
    secrets.onChange(resolveDependents);
  }

  /** `undefined` if the source has no such object. */
  find<Spec>(
    kind: DefinitionKind<Spec>,
    namespace: string,
    name: string,
  ): Promise<Resolved<Spec>> | undefined {
    const entry = this.#entries.get(entryKey(kind, objectKey(namespace, name)));
    if (entry) return entry.resolved as Promise<Resolved<Spec>>;
    const object = this.source.store(kind.resource).get(namespace, name);
    return object && (this.#resolve(kind, object).resolved as Promise<Resolved<Spec>>);
  }

  /** The valid definitions that have been resolved so far. */
  definitions(): Definition<unknown>[] {
    return [...this.#entries.values()].flatMap(({ definition }) => definition ?? []);
  }

  /** Whether any definition still reads what this binding key stands for. */
  isRead(readingKey: string): boolean {
    return this.#readers.has(readingKey);
  }

  /** Called when something that a definition refers to has changed. */
  onCredentialChange(listener: (kind: Kind, key: string) => void): void {
    this.#listeners.push(listener);
  }

  #resolve(kind: DefinitionKind<unknown>, object: Manifest): Entry {
    const key = entryKey(kind, keyOf(object));
    const previous = this.#entries.get(key);
    const entry: Entry = { kind, object, references: new Set() };
    this.#entries.set(key, entry);

    const dependOn = (needed: string): void => {
      entry.references.add(needed);
      this.#dependents.set(needed, (this.#dependents.get(needed) ?? new Set<Entry>()).add(entry));
    };
    const fetch: Fetch = (reference) => {
      dependOn(referenceKey(reference));
      return this.source.fetch(reference);
    };
    const keep = (secret: StoredSecret): Promise<KeptSecret> => {
      dependOn(keptKey(secret));
      return this.secrets.get(object.metadata.namespace ?? "", secret);
    };
    // Deferred, so that a swap of many objects is complete before any of them is looked at.
    entry.resolved = Promise.resolve()
      .then(() => resolveDefinition(kind, object, fetch, this.policy, keep))
      .then((resolved) => {
        if (resolved.problem === undefined) entry.definition = resolved;
        for (const reading of readingKeysOf(entry)) addTo(this.#readers, reading, 1);
        // Only now, so that what both versions use is never dropped in between.
        if (previous) this.#release(previous);
        return resolved;
      });
    return entry;
  }

  #release(entry: Entry): void {
    void entry.resolved?.then(() => {
      for (const reading of readingKeysOf(entry)) addTo(this.#readers, reading, -1);
      for (const reference of entry.references) {
        const dependents = this.#dependents.get(reference);
        dependents?.delete(entry);
        if (dependents?.size !== 0) continue;
        this.#dependents.delete(reference);
        this.source.forget(reference);
        this.secrets.forget(reference);
      }
    });
  }
}
