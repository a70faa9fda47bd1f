/** An ExternalMetric that needs no backend: a cron window whose end always comes before its next start. */
export const constantMetric = (namespace, name, value) => ({
  apiVersion: "plimsoll.dev/v1alpha1",
  kind: "ExternalMetric",
  metadata: { namespace, name },
  spec: {
    type: "cron",
    metadata: { timezone: "UTC", start: "0 0 1 1 *", end: "* * * * *", desiredReplicas: `${value}` },
  },
});
