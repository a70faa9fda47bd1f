import type { KubeObject } from "../resources/object.js";
import type { ListWatch, WatchProblem } from "./list-watch.js";
import { Store } from "./store.js";

/** A store that watches keep up to date: one for the cluster, or one per namespace. */
export class Informer<T extends KubeObject> extends Store<T> {
  readonly watches: ListWatch<T>[] = [];

  /** Runs after each list, also an empty one. */
  onListed: () => void = () => {};

  /** A whole list has arrived, so a missing object really was absent. The view may be old. */
  synced(namespace?: string): boolean {
    return this.#covering(namespace).every(({ synced }) => synced);
  }

  /** Synced, and the watch is open. */
  current(namespace?: string): boolean {
    return this.#covering(namespace).every(({ current }) => current);
  }

  /** Synced, or the API server has said why it never will be. */
  get settled(): boolean {
    return this.watches.every(({ synced, problem }) => synced || (problem && problem.kind !== "failing"));
  }

  problem(namespace?: string): WatchProblem | undefined {
    return this.#covering(namespace).find(({ problem }) => problem)?.problem;
  }

  #covering(namespace: string | undefined): ListWatch<T>[] {
    return this.watches.filter(
      ({ target }) => !namespace || !target.namespace || target.namespace === namespace,
    );
  }
}
