import { gcpIdentityParameters, requireGcpIdentity } from "../kit/gcp/identity.js";
import { decimal, defineHttpScaler, integer, parsed, SLOW_API_TIMEOUT_MS } from "../kit/index.js";
import {
  exampleLogin,
  latestPoints,
  MIN_INTERVAL_MS,
  monitoringServer,
  orIfNull,
  projectId,
  valueIfNullParameter,
  WINDOW_MINUTES,
} from "./api.js";

/** It goes into a filter, where a quote would end it. */
const queueName = parsed("a queue's ID, of letters, digits and hyphens", (name) =>
  /^[\w-]{1,100}$/.test(name) ? name : undefined,
);

export const gcpCloudTasks = defineHttpScaler({
  type: "gcp-cloudtasks",
  service: "Cloud Monitoring",
  parameters: {
    projectID: { schema: projectId, doc: "The queue's project." },
    queueName: { schema: queueName, doc: "The queue." },
    value: { schema: decimal().default(100), role: "target", doc: "Tasks per replica." },
    activationValue: { schema: decimal().default(0), role: "activation", doc: "Active above this count." },
    filterDuration: {
      schema: integer().default(WINDOW_MINUTES),
      doc: "How many minutes back to look for a point.",
    },
    valueIfNull: { ...valueIfNullParameter, doc: `${valueIfNullParameter.doc} KEDA has no such parameter.` },
    ...gcpIdentityParameters,
  },
  minIntervalMs: MIN_INTERVAL_MS,
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  // A task leaves its queue when its handler has answered.
  workInProgress: () => "included",
  metricName: ({ queueName }) => queueName && `gcp-ct-${queueName}`,
  differences: [
    { text: "queues of that name in several locations are added up, where KEDA takes the first" },
    {
      text: "filterDuration is 5 unless set, where KEDA's 2 often holds no point yet",
      parameter: "filterDuration",
      when: ({ has }) => !has("filterDuration"),
    },
    { text: "an answer that Google marks as incomplete is an error" },
  ],
  examples: ({ port, secret }) => [
    { metadata: { projectID: "shop", queueName: "mail" }, auth: exampleLogin(port, secret) },
  ],

  prepare: ({ projectID, queueName, filterDuration, valueIfNull, ...login }, trigger) => ({
    server: monitoringServer(requireGcpIdentity(login, trigger)),
    query: {
      projectID,
      filter: `metric.type="cloudtasks.googleapis.com/queue/depth" AND resource.labels.queue_id="${queueName}"`,
      windowMs: (filterDuration > 0 ? filterDuration : WINDOW_MINUTES) * 60_000,
      valueIfNull,
      series: trigger.series,
    },
  }),

  async read(api, { projectID, valueIfNull, series, ...search }, context) {
    const samples = await latestPoints(api, projectID, search, context);
    if (series === "one" && samples.length > 0) return samples.reduce((sum, { value }) => sum + value, 0);
    return orIfNull(samples, valueIfNull, "check projectID and queueName, lengthen filterDuration");
  },
});
