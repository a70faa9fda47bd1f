// The flags that decide what a definition may do. Every command that reads triggers has them.
import type { Option } from "commander";
import { DEFAULT_TIMEOUT_MS } from "../../scalers/contract/limits.js";
import { durationFlag, flag, group, listFlag, switchFlag } from "./flags.js";

export const policyFlags = (): Option[] =>
  group("Triggers:", [
    listFlag("--scaler <module>", "a JavaScript file that exports more scalers"),
    listFlag(
      "--allow-pod-identity <namespaces>",
      "namespaces that may use this process's identity in a cloud or in Vault, or *",
    ),
    listFlag("--allow-vault-address <urls>", "Vault servers that may receive this process's own token"),
    flag("--filepath-auth-root-path <folder>", "the folder whose files a TriggerAuthentication may name"),
    switchFlag("--restrict-secret-access", "read Secrets only in --cluster-object-namespace"),
    switchFlag("--allow-link-local", "let triggers connect to link-local addresses"),
    flag(
      "--cluster-object-namespace <name>",
      "where ClusterTriggerAuthentications' Secrets are (default: Plimsoll's own)",
    ),
    durationFlag("--backend-timeout", "for triggers that set no timeout", `${DEFAULT_TIMEOUT_MS / 1000}s`),
  ]);
