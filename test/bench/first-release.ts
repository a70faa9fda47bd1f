// The first release's bundle, as a yardstick that is measured in the same run.
import { bundle } from "../lab/bundle.js";
import { releasedBundle } from "../lab/released.js";

export const FIRST_RELEASE = "ba126d7";

export const bothBundles = () => ({ shipped: bundle(), released: releasedBundle(FIRST_RELEASE) });

/** Replicas that start from now on run this bundle. */
export function useBundle(path) {
  process.env.LAB_BUNDLE = path;
}
