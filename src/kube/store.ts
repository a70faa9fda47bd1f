import { keyOf, type KubeObject, objectKey } from "../resources/object.js";

/** `before` is absent for a new object, and `after` for a deleted one. */
export type ChangeListener<T> = (before: T | undefined, after: T | undefined) => void;

/** A store's objects, in groups. */
export interface Index<T> {
  get(group: string): T[];
}

/** The objects of one kind, in memory. */
export class Store<T extends KubeObject> {
  readonly #objects = new Map<string, T>();
  readonly #listeners: ChangeListener<T>[] = [];
  #byNamespace: Index<T> | undefined;

  get(namespace: string | undefined, name: string): T | undefined {
    return this.#objects.get(objectKey(namespace, name));
  }

  byKey(key: string): T | undefined {
    return this.#objects.get(key);
  }

  /** The index is built at the first call for one namespace, so a kind that is never asked for it pays nothing. */
  values(namespace?: string): T[] {
    if (namespace === undefined) return [...this.#objects.values()];
    return (this.#byNamespace ??= this.index(({ metadata }) => metadata.namespace)).get(namespace);
  }

  get size(): number {
    return this.#objects.size;
  }

  /** Listeners run synchronously, also in the middle of a swap: they note or enqueue, and decide nothing. */
  onChange(listener: ChangeListener<T>): void {
    this.#listeners.push(listener);
  }

  index(groupOf: (object: T) => string | undefined): Index<T> {
    const groups = new Map<string, Map<string, T>>();
    const update: ChangeListener<T> = (before, after) => {
      const left = before && groupOf(before);
      if (before && left !== undefined) {
        groups.get(left)?.delete(keyOf(before));
        if (groups.get(left)?.size === 0) groups.delete(left);
      }
      const joined = after && groupOf(after);
      if (after && joined !== undefined)
        groups.set(joined, (groups.get(joined) ?? new Map<string, T>()).set(keyOf(after), after));
    };
    for (const object of this.#objects.values()) update(undefined, object);
    this.onChange(update);
    return { get: (group) => [...(groups.get(group)?.values() ?? [])] };
  }

  put(object: T): void {
    const before = this.#objects.get(keyOf(object));
    const { resourceVersion } = object.metadata;
    if (resourceVersion !== undefined && resourceVersion === before?.metadata.resourceVersion) return;
    this.#objects.set(keyOf(object), object);
    for (const listener of this.#listeners) listener(before, object);
  }

  remove(object: T): void {
    const before = this.#objects.get(keyOf(object));
    if (!this.#objects.delete(keyOf(object))) return;
    for (const listener of this.#listeners) listener(before, undefined);
  }

  /** Swaps in a whole list, of one namespace or of all, and so notices deletions that a watch missed. */
  replace(objects: readonly T[], namespace?: string): void {
    const listed = new Set(objects.map(keyOf));
    for (const [key, object] of this.#objects) {
      if (!listed.has(key) && (namespace === undefined || object.metadata.namespace === namespace))
        this.remove(object);
    }
    for (const object of objects) this.put(object);
  }
}
