// The flags for prometheus-adapter's rules. All but the first have the names that they have in the adapter.
import type { Option } from "commander";
import { durationFlag, flag, group, pathsFlag, switchFlag } from "./flags.js";

export const adapterFlags = (): Option[] =>
  group("prometheus-adapter's rules:", [
    flag("--adapter-config <file>", "its configuration, its ConfigMap, or the values of its chart"),
    flag("--prometheus-url <url>", "the server (default: the one in the chart's values)"),
    flag("--prometheus-verb <verb>", "for queries (default: POST for long ones)").choices(["GET", "POST"]),
    pathsFlag("--prometheus-header <name=value>", "a header to send"),
    flag("--prometheus-token-file <file>", "a bearer token to send"),
    flag("--prometheus-ca-file <file>", "the CA of the server's certificate"),
    flag("--prometheus-client-tls-cert-file <file>", "a client certificate to present"),
    flag("--prometheus-client-tls-key-file <file>", "its key"),
    switchFlag("--prometheus-auth-incluster", "log in with the pod's ServiceAccount"),
    flag("--prometheus-auth-config <file>", "log in as the user of this kubeconfig"),
    durationFlag("--metrics-relist-interval", "how often to list series (default: 10m, or the chart's)"),
    durationFlag("--metrics-max-age", "how far back a list looks (default: the relist interval)"),
  ]);
