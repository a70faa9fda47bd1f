import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { builtInScaler, builtInTypes, scalersIn } from "../../scalers/built-in.js";
import { messageOf, type Scaler } from "../../scalers/contract/index.js";
import { isResourceTrigger } from "../resources/trigger.js";
import type { Scalers } from "../rules/scope.js";

/** The built-in scalers, and every scaler that the given module files export, which replaces a built-in one of its type. */
export async function loadScalers(modules: readonly string[] = []): Promise<Scalers> {
  const plugIns = new Map<string, Scaler>();
  for (const path of modules) {
    const exported = (await import(pathToFileURL(resolve(path)).href).catch((error: unknown) => {
      throw new Error(`--scaler ${path}: ${messageOf(error)}`);
    })) as object;
    const found = scalersIn(exported);
    if (found.length === 0)
      throw new Error(`--scaler ${path} exports no scaler; export the result of defineScaler()`);
    for (const scaler of found) {
      if (plugIns.has(scaler.type) || isResourceTrigger(scaler)) {
        throw new Error(`--scaler ${path}: the type "${scaler.type}" is taken; choose another`);
      }
      plugIns.set(scaler.type, scaler);
    }
  }
  return {
    keys: () => new Set([...builtInTypes, ...plugIns.keys()]),
    get: (type) => plugIns.get(type) ?? (builtInTypes.includes(type) ? builtInScaler(type) : undefined),
  };
}
