// Bounds the memory that custom resources take. Past the limit, the namespace that holds the most has its
// objects kept without their spec, which makes them invalid: what they scale is held as it is.
import { messageOf } from "../../scalers/contract/index.js";
import { type ByteBudget, type Holding, sizeOf } from "../base/byte-budget.js";
import { hashOf } from "../base/hash.js";
import type { Store } from "../kube/store.js";
import { keyOf, type Manifest } from "../resources/object.js";

const KIB = 1024;
/** A resolved trigger takes about this much, however short its text. */
const TRIGGER_BYTES = 2 * KIB;
const MOST_KEPT_ENTRIES = 32;

interface Entry extends Holding {
  /** An edit is judged anew, and a change of status is not. */
  version: string;
  /** The latest copy, which may be in a list that has not reached the store yet. */
  object: Manifest;
}

function triggersIn({ spec }: Manifest): number {
  const { triggers } = (spec ?? {}) as { triggers?: unknown };
  return Array.isArray(triggers) ? triggers.length : 1;
}

const fewShortOf = (map: Record<string, string> = {}): Record<string, string> =>
  Object.fromEntries(
    Object.entries(map)
      .filter(([, text]) => text.length <= KIB)
      .slice(0, MOST_KEPT_ENTRIES),
  );

function strip(object: Manifest, why: string): Manifest {
  const { labels, annotations } = object.metadata;
  object.metadata = { ...object.metadata, labels: fewShortOf(labels), annotations: fewShortOf(annotations) };
  object.spec = undefined;
  object.tooLarge = why;
  return object;
}

const reasonOf = (refusal: unknown): string =>
  `${messageOf(refusal)}. Any edit or annotation has the object looked at again`;

/** For one kind: `project` is for its watch, and `follow` takes the store that the watch fills. */
export function withinBudget(budget: ByteBudget): {
  project: (object: Manifest) => Manifest;
  follow: (store: Store<Manifest>) => void;
} {
  const entries = new Map<string, Entry>();
  let store: Store<Manifest> | undefined;

  function forget(key: string): void {
    const entry = entries.get(key);
    if (entry) budget.release(entry);
    entries.delete(key);
  }

  function project(object: Manifest): Manifest {
    const key = keyOf(object);
    const { namespace = "", uid, generation, labels, annotations } = object.metadata;
    const version = hashOf([uid, generation ?? object.spec, labels, annotations]);
    const known = entries.get(key);
    if (known?.version === version) {
      // One copy of the spec serves every version of the status.
      if (known.object.tooLarge) strip(object, known.object.tooLarge);
      else object.spec = known.object.spec;
      return (known.object = object);
    }

    forget(key);
    const revoke = (refusal: unknown): void => {
      strip(entry.object, reasonOf(refusal));
      const stored = store?.byKey(key);
      if (!stored) return;
      // Taken out and put back, so that whatever was worked out from the spec lets go of it too.
      store?.remove(stored);
      entries.set(key, entry);
      store?.put(strip({ ...stored }, reasonOf(refusal)));
    };
    const entry = { namespace, version, object, revoke };
    entries.set(key, entry);
    try {
      budget.keep(entry, sizeOf([object.spec, labels, annotations]) + triggersIn(object) * TRIGGER_BYTES);
    } catch (refusal) {
      strip(object, reasonOf(refusal));
    }
    return object;
  }

  return {
    project,
    follow(followed) {
      store = followed;
      followed.onChange((before, after) => before && !after && forget(keyOf(before)));
    },
  };
}
