import { keyOf, type KubeObject, objectKey } from "../resources/object.js";

/** `before` is absent for a new object, and `after` for a deleted one. */
export type ChangeListener<T> = (before: T | undefined, after: T | undefined) => void;

export class Index<T extends KubeObject> {
  readonly #groups = new Map<string, Map<string, T>>();

  constructor(private readonly groupOf: (object: T) => string | undefined) {}

  get(group: string): T[] {
    return [...(this.#groups.get(group)?.values() ?? [])];
  }

  readonly update: ChangeListener<T> = (before, after) => {
    const left = before && this.groupOf(before);
    if (before && left !== undefined) {
      const members = this.#groups.get(left);
      members?.delete(keyOf(before));
      if (members?.size === 0) this.#groups.delete(left);
    }
    const joined = after && this.groupOf(after);
    if (after && joined !== undefined) {
      this.#groups.set(joined, (this.#groups.get(joined) ?? new Map<string, T>()).set(keyOf(after), after));
    }
  };
}

/** The objects of one kind, in memory. */
export class Store<T extends KubeObject> {
  readonly #objects = new Map<string, T>();
  readonly #listeners: ChangeListener<T>[] = [];

  get(namespace: string | undefined, name: string): T | undefined {
    return this.#objects.get(objectKey(namespace, name));
  }

  byKey(key: string): T | undefined {
    return this.#objects.get(key);
  }

  values(): T[] {
    return [...this.#objects.values()];
  }

  get size(): number {
    return this.#objects.size;
  }

  /** Listeners run synchronously, also in the middle of a swap: they note or enqueue, and decide nothing. */
  onChange(listener: ChangeListener<T>): void {
    this.#listeners.push(listener);
  }

  index(groupOf: (object: T) => string | undefined): Index<T> {
    const index = new Index(groupOf);
    for (const object of this.#objects.values()) index.update(undefined, object);
    this.onChange(index.update);
    return index;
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
