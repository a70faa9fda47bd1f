import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf, type Scaler } from "../../scalers/contract/index.js";
import { builtInScalers } from "../../scalers/index.js";
import { isResourceTrigger } from "../resources/trigger.js";

export type Scalers = ReadonlyMap<string, Scaler>;

function isScaler(value: unknown): value is Scaler {
  const { type, parameters, prepare, connect, read, close } = (value ?? {}) as Record<string, unknown>;
  const methods = [prepare, connect, read, close];
  return (
    typeof type === "string" &&
    typeof parameters === "object" &&
    methods.every((it) => typeof it === "function")
  );
}

/** The built-in scalers, and every scaler that the given module files export. */
export async function loadScalers(modules: readonly string[] = []): Promise<Scalers> {
  const scalers = new Map(builtInScalers.map((scaler) => [scaler.type, scaler]));
  for (const path of modules) {
    const exported = (await import(pathToFileURL(resolve(path)).href).catch((error: unknown) => {
      throw new Error(`--scaler ${path}: ${messageOf(error)}`);
    })) as Record<string, unknown>;
    const found = new Set(Object.values(exported).filter(isScaler));
    if (found.size === 0)
      throw new Error(`--scaler ${path} exports no scaler; export the result of defineScaler()`);
    for (const scaler of found) {
      if (scalers.has(scaler.type) || isResourceTrigger(scaler)) {
        throw new Error(`--scaler ${path}: the type "${scaler.type}" is taken; choose another`);
      }
      scalers.set(scaler.type, scaler);
    }
  }
  return scalers;
}
