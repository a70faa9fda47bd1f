import { type Declaration, decimal, flag, integer, oneOf, text, type Values } from "../contract/index.js";
import { brokerTlsParameters } from "../kit/net/tls-parameters.js";
import { oauthParameters } from "../kit/oauth.js";
import { timeoutParameter } from "../kit/timeout.js";
import { MODES } from "./modes.js";

export const parameters = {
  host: {
    schema: text(),
    from: ["metadata", "auth", "env"],
    secret: true,
    doc: "An amqp(s) URL, or the management API's http(s) URL. It may hold a login and end in a vhost.",
  },
  queueName: { schema: text(), doc: "The queue, or a pattern with `useRegex`." },
  protocol: {
    schema: oneOf(["auto", "amqp", "http"]).default("auto"),
    from: ["metadata", "auth"],
    doc: "Must agree with the scheme of `host`.",
  },
  mode: {
    schema: oneOf(MODES).optional(),
    doc: "What to measure; `QueueLength` if absent. Set it with `value`.",
  },
  value: {
    schema: decimal().optional(),
    aliases: ["queueLength"],
    role: "target",
    doc: "The target. `queueLength` is the older form, and stands without `mode`.",
  },
  activationValue: { schema: decimal().default(0), role: "activation", doc: "Active above this value." },
  vhostName: { schema: text().optional(), from: ["metadata", "auth"], doc: "Overrides the vhost in `host`." },
  username: { schema: text().optional(), from: ["auth", "env"], doc: "Overrides the user in `host`." },
  password: {
    schema: text().optional(),
    from: ["auth", "env"],
    secret: true,
    doc: "Set it with `username`.",
  },
  excludeUnacknowledged: {
    schema: flag().optional(),
    doc: "Count ready messages only. HTTP only. Unset, it is on for a ScaledJob with the strategy `accurate` or `eager`.",
  },
  useRegex: { schema: flag().default(false), doc: "Combine the queues that match `queueName`. HTTP only." },
  ignoreNullValues: {
    schema: flag().default(false),
    doc: "A pattern that matches no queue reads 0, also while the workload runs.",
  },
  operation: { schema: oneOf(["sum", "max", "avg"]).default("sum"), doc: "How matching queues combine." },
  pageSize: { schema: integer().default(100), doc: "Matching queues per request, up to 500." },
  timeout: timeoutParameter,
  ...brokerTlsParameters,
  tls: { ...brokerTlsParameters.tls, doc: "`enable` requires a `host` with TLS. So does `ca` or `cert`." },
  ...oauthParameters,
  workloadIdentityResource: {
    schema: text().optional(),
    from: ["auth"],
    doc: "The resource of the bearer token that podIdentity `azure-workload` gets. HTTP only.",
  },
} as const satisfies Declaration;

export type RabbitValues = Values<typeof parameters>;
