import type { Option } from "commander";
import { DEFAULT_NAMESPACE } from "../catalog/policy.js";
import { LOG_LEVELS } from "../telemetry/log.js";
import { adapterFlags } from "./adapter-flags.js";
import {
  bytesFlag,
  durationFlag,
  filenameFlag,
  flag,
  group,
  kedaNamespaceFlag,
  listFlag,
  portFlag,
  switchFlag,
} from "./flags.js";
import { policyFlags } from "./policy-flags.js";

export const serveFlags = (): Option[] => [
  flag("--log-level <level>", "the least severe level to log").choices(LOG_LEVELS).default("info"),
  flag("--bind-address <address>", "where to listen (default: every address, or 127.0.0.1 with -f)"),
  portFlag("--health-port", "for /livez, /readyz, /healthz and /metrics (default: 8080, or none with -f)"),
  flag(
    "-n, --namespace <name>",
    `Plimsoll's own (default: ${DEFAULT_NAMESPACE}); with -f, that of objects with none`,
  ),
  bytesFlag(
    "--memory-budget",
    "for objects, credentials and backends' answers together (default: 96Mi per 512Mi of the memory limit)",
  ),
  flag("--resolv-conf <file>", "how to look up backends' names (default: /etc/resolv.conf)"),
  ...group("In a cluster:", [
    flag("--kubeconfig <file>", "credentials (default: the pod's, or what kubectl would use)"),
    flag("--service-name <name>", "the Service that the APIService points at").default("plimsoll"),
    listFlag("--watch-namespace <names>", "serve and control only these namespaces"),
    portFlag("--secure-port", "for the API").default(6443),
    flag("--tls-cert-file <file>", "a serving certificate, reloaded on change (default: a generated one)"),
    flag("--tls-private-key-file <file>", "its key"),
    durationFlag(
      "--auth-outage-grace",
      "how long an earlier allow lasts while the API server is unreachable",
      "5m",
    ),
    durationFlag("--shutdown-delay", "how long to keep answering after SIGTERM", "5s"),
    switchFlag("--no-webhook", "do not validate objects when they are applied"),
  ]),
  ...group("Controllers:", [
    switchFlag("--no-controllers", "only serve metrics"),
    switchFlag("--no-scaled-jobs", "run no ScaledJobs, and so need no rights to Jobs"),
    switchFlag("--no-busy-pods", "mark no busy pods, and so need no right to change pods"),
    switchFlag("--no-keda-metrics", "leave KEDA's keda_* series out of /metrics"),
    switchFlag("--dry-run", "log what the controllers would write, and write none of it"),
    flag(
      "--leader-elect-resource-name <name>",
      "the Lease (default: the Service's name, and one per --watch-namespace list)",
    ),
    durationFlag("--leader-elect-lease-duration", "how long others wait for a silent leader", "15s"),
    durationFlag("--leader-elect-renew-deadline", "how long a leader writes without a renewal", "10s"),
    durationFlag("--leader-elect-retry-period", "the time between renewals", "2s"),
  ]),
  ...group("Beside KEDA:", [
    listFlag("--leave-to-keda <names>", "namespaces whose keda.sh objects KEDA goes on running"),
    flag("--keda-operator <host:port>", "where those namespaces' queries go (default: to --forward-to)"),
    flag("--keda-operator-secret <namespace/name>", "the certificate for that").default("keda/kedaorg-certs"),
    kedaNamespaceFlag(),
  ]),
  ...group("Forwarding:", [
    flag("--forward-to <url>", "another adapter, for metrics that are not defined here"),
    flag("--forward-ca-file <file>", "the CA of its certificate"),
    flag("--forward-server-name <name>", "the name on its certificate (default: the URL's host)"),
    flag("--forward-token-file <file>", "the bearer token to send"),
    flag("--forward-client-cert-file <file>", "a client certificate to present"),
    flag("--forward-client-key-file <file>", "its key"),
    durationFlag("--forward-timeout", "how long to wait for it", "5s"),
  ]),
  ...group("From files:", [
    filenameFlag("manifests to serve, reloaded on change"),
    portFlag("--port", "for the API, in plain HTTP").default(8080),
    switchFlag("--allow-unauthenticated-remote", "let --bind-address be other than loopback"),
  ]),
  ...adapterFlags(),
  ...policyFlags(),
];
