import type { Scaler } from "./contract/index.js";

export const builtInScalers: readonly Scaler[] = [];
