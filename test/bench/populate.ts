import pLimit from "p-limit";

/** Applies what `make(name)` returns for each of `count` names, in the namespace `default`. */
export const populate = (cluster, count, make) =>
  pLimit(16).map(Array.from({ length: count }), (_, index) => cluster.apply(make(`app${index}`)));

/** A query of its own for each object, so that no two share a reading. */
export const queryFor = (name) => `sum(backlog{app="${name}"})`;
