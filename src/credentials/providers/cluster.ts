// The sources that are in the cluster itself.
import { type Kind, SERVICE_ACCOUNT } from "../../resources/kinds.js";
import { referenceTo } from "../../sources/source.js";
import { variable } from "../environment.js";
import type { Provider, Supply } from "../provider.js";
import { fetchRequired, lookUp } from "../stored-values.js";

export const variables: Provider<"env"> = async (env, { scope }) => {
  const supplies: Supply[] = [];
  for (const { parameter, name, containerName } of env) {
    const value = await variable(scope, containerName, name);
    const missing = `env names ${name}, which the workload's container does not set`;
    supplies.push(value === undefined ? { parameter, missing } : { parameter, value });
  }
  return supplies;
};

export const keysOf =
  (kind: Kind): Provider<"secretTargetRef"> =>
  async (entries, { scope, namespace }) => {
    const supplies: Supply[] = [];
    for (const { parameter, name, key } of entries)
      supplies.push({ parameter, ...(await lookUp(scope, referenceTo(kind, namespace, name), key)) });
    return supplies;
  };

export const boundTokens: Provider<"boundServiceAccountToken"> = async (entries, { scope, namespace }) => {
  if (!scope.keep) {
    for (const { serviceAccountName } of entries)
      await fetchRequired(scope.fetch, referenceTo(SERVICE_ACCOUNT, namespace, serviceAccountName));
    // A token is opaque to every scaler, so for a review any text does in its place.
    return entries.map(({ parameter }) => ({ parameter, value: "unminted" }));
  }
  return entries.map(({ parameter, serviceAccountName }) => ({
    parameter,
    key: "token",
    secret: {
      name: `a token of ServiceAccount ${namespace}/${serviceAccountName}`,
      id: ["token", namespace, serviceAccountName],
      async read(call) {
        const { value: token, ...times } = await call.serviceAccountToken(namespace, serviceAccountName);
        return { value: { keys: { token }, issued: true }, ...times };
      },
    },
  }));
};
