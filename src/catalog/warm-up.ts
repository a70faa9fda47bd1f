// Resolves what HPAs may ask for ahead of time, so that a replica can answer through an API-server outage.
// It goes a few objects at a time: after a restart, a query for one of thousands must not wait for them all.
import { type Clock, endOfTurn, waitAtMost } from "../base/clock.js";
import type { Manifest } from "../resources/object.js";
import { type DefinitionKind, externalMetricKind, scaledObjectKind } from "../rules/definition-kinds.js";
import { listAt } from "../rules/fields.js";
import type { Catalog } from "./catalog.js";

const SERVED_KINDS: readonly DefinitionKind<unknown>[] = [externalMetricKind, scaledObjectKind];
const AT_ONCE = 8;
/** An object may have a hundred triggers, and resolving each takes up to a millisecond. */
const TRIGGERS_AT_ONCE = 50;
/** One namespace's credentials may take long to fetch, and go on being fetched beside the next objects. */
const PATIENCE_MS = 50;

export class WarmUp {
  readonly #waiting: { triggers: number; resolve: () => Promise<unknown> | undefined }[] = [];
  #running = false;

  constructor(
    catalog: Catalog,
    private readonly clock: Clock,
  ) {
    for (const kind of SERVED_KINDS) {
      const add = ({ metadata: { namespace = "", name }, spec }: Manifest): void => {
        const triggers = listAt(spec, "triggers").length;
        this.#waiting.push({ triggers, resolve: () => catalog.find(kind, namespace, name) });
        if (!this.#running) void this.#run();
      };
      const store = catalog.source.store(kind.resource);
      store.values().forEach(add);
      // The catalog itself follows the changes to an object that it has resolved.
      store.onChange((before, after) => !before && after && add(after));
    }
  }

  get isDone(): boolean {
    return !this.#running;
  }

  async #run(): Promise<void> {
    this.#running = true;
    while (this.#waiting.length > 0) {
      await endOfTurn();
      let triggers = 0;
      const { length } = this.#waiting
        .slice(0, AT_ONCE)
        .filter((each) => (triggers += each.triggers) <= TRIGGERS_AT_ONCE);
      const resolving = this.#waiting
        .splice(0, Math.max(length, 1))
        .flatMap(({ resolve }) => resolve() ?? []);
      await waitAtMost(this.clock, PATIENCE_MS, Promise.allSettled(resolving));
    }
    this.#running = false;
  }
}
