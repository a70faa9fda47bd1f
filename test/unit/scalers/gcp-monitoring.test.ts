// The stand-in answers as the references for projects.timeSeries.list and projects.timeSeries.query say.
import { expect, test, vi } from "vitest";
import { gcpCloudTasks } from "../../../scalers/gcp-monitoring/cloudtasks.js";
import { gcpPubSub } from "../../../scalers/gcp-monitoring/pubsub.js";
import { gcpStackdriver } from "../../../scalers/gcp-monitoring/stackdriver.js";
import { startGoogle } from "../../lab/google.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";
import { metricNameOf } from "../../lab/triggers.js";

const now = () => Date.parse("2025-01-01T12:00:00Z");
const series = (zone, ...values) => ({
  metric: { type: "m", labels: { state: "up" } },
  resource: { type: "r", labels: { zone } },
  points: values.map((value) => ({ value })),
});
const one = { timeSeries: [series("a", { int64Value: "7" }, { int64Value: "3" })] };
const stackdriver = { projectId: "shop", filter: 'metric.type="m"' };

async function against(scaler, metadata, pages, trigger) {
  const google = await startGoogle();
  const { url, requests } = await recordingServer(({ url, headers, body }) => {
    if (!google.callerOf(headers)?.scope.endsWith("/monitoring.read")) return { status: 401 };
    const index = Number(url.searchParams.get("pageToken") ?? JSON.parse(body || "{}").pageToken ?? 0);
    const page = pages[index];
    return page.status ? page : { body: { ...page, nextPageToken: pages[index + 1] && `${index + 1}` } };
  });
  vi.stubEnv("CLOUDSDK_API_ENDPOINT_OVERRIDES_MONITORING", url);
  const open = await opened(scaler, {
    metadata,
    auth: { GoogleApplicationCredentials: google.key },
    ...trigger,
  });
  return { ...open, google, requests, asked: () => Object.fromEntries(requests[0].url.searchParams) };
}

test("gcp-stackdriver gives the latest point of each series on every page, with its labels", async () => {
  const pages = [
    one,
    {},
    { timeSeries: [series("a", { int64Value: "1" }), series("b", { doubleValue: 0 })] },
  ];
  const alignment = { alignmentPeriodSeconds: "60", alignmentAligner: "Rate", filterDuration: "5" };
  const { read, asked } = await against(gcpStackdriver, { ...stackdriver, ...alignment }, pages, {
    series: "many",
  });
  expect((await read({ now })).samples).toEqual([
    { value: 7, labels: { zone: "a", state: "up" } },
    { value: 0, labels: { zone: "b", state: "up" } },
  ]);
  expect(asked()).toEqual({
    filter: 'metric.type="m" AND resource.labels.project_id="shop"',
    "interval.startTime": "2025-01-01T11:55:00.000Z",
    "interval.endTime": "2025-01-01T12:00:00.000Z",
    "aggregation.alignmentPeriod": "60s",
    "aggregation.perSeriesAligner": "ALIGN_RATE",
    "aggregation.crossSeriesReducer": "REDUCE_NONE",
  });
});

test("no point is an error, unless valueIfNull is set", async () => {
  expect(await failureOf((await against(gcpStackdriver, stackdriver, [{}])).read())).toMatch(
    /set valueIfNull/,
  );
  const { read } = await against(gcpStackdriver, { ...stackdriver, valueIfNull: "1.5" }, [{}]);
  expect(await read()).toEqual({ samples: [{ value: 1.5 }], noData: true });
});

test.each([
  [[{ executionErrors: [{ code: 14 }] }], /only in part/],
  [[{ ...one, unreachable: ["us-east1"] }], /only in part/],
  [[one, { status: 429 }], /^UNAVAILABLE .*429/],
  [[{ timeSeries: [series("a", { distributionValue: {} })] }], /not numbers/],
  [[{ timeSeries: [series("a", { doubleValue: "NaN" })] }], /not a finite number/],
])("%j is an error, even with valueIfNull", async (pages, message) =>
  expect(
    await failureOf((await against(gcpStackdriver, { ...stackdriver, valueIfNull: "0" }, pages)).read()),
  ).toMatch(message),
);

const asPod = { auth: {}, podIdentity: { provider: "gcp" }, permissions: { podIdentity: true } };

test.each([
  [{ subscriptionName: "orders" }, {}, "key-project", "num_undelivered_messages"],
  [{ subscriptionName: "orders" }, asPod, "pod-project", "num_undelivered_messages"],
  [
    { subscriptionName: "projects/other/subscriptions/orders", mode: "OldestUnackedMessageAge" },
    {},
    "other",
    "oldest_unacked_message_age",
  ],
])("gcp-pubsub with %j %j reads %s's %s", async (metadata, trigger, project, metric) => {
  const { value, requests, asked } = await against(gcpPubSub, metadata, [one], trigger);
  expect(await value({ now })).toBe(7);
  expect(requests[0].url.pathname).toBe(`/v3/projects/${project}/timeSeries`);
  expect(asked()).toMatchObject({
    filter: `metric.type="pubsub.googleapis.com/subscription/${metric}" AND resource.labels.subscription_id="orders" AND resource.labels.project_id="${project}"`,
    "interval.startTime": "2025-01-01T11:55:00.000Z",
  });
});

/** Each point is [seconds ago, value], newest first. */
const timed = (...points) => ({
  timeSeries: [
    {
      points: points.map(([ago, value]) => ({
        interval: { endTime: new Date(now() - ago * 1000).toISOString() },
        value: { int64Value: `${value}` },
      })),
    },
  ],
});

test.each([
  [gcpPubSub, { subscriptionName: "late" }],
  [gcpStackdriver, stackdriver],
])("the default window holds a point that is 170 s old (%#)", async (scaler, metadata) => {
  const { value, asked } = await against(scaler, metadata, [timed([170, 90_000])]);
  expect(await value({ now })).toBe(90_000);
  expect(now() - Date.parse(asked()["interval.startTime"])).toBe(300_000);
});

test.each([
  ["sum", 90_000],
  ["mean", 90_000],
  ["median", 90_000],
  ["percentile0", 90_000],
  ["count", 1],
  ["stddev", 0],
])("a gauge with the aggregation %s is read as its level", async (aggregation, expected) => {
  const metadata = { subscriptionName: "parcels", mode: "NumUndeliveredMessages", aggregation };
  const { value, requests } = await against(gcpPubSub, metadata, [timed([100, 90_000], [280, 93_000])]);
  expect([await value({ now }), requests[0].method]).toEqual([expected, "GET"]);
});

test.each([
  ["delta", 600],
  ["mean", 90],
])(
  "with the aligner %s, a period that is only partly published reads as %i",
  async (alignmentAligner, expected) => {
    const metadata = { ...stackdriver, alignmentPeriodSeconds: "60", alignmentAligner };
    const { value } = await against(gcpStackdriver, metadata, [
      timed([60, 90], [120, 580], [180, 600], [240, 999]),
    ]);
    expect(await value({ now })).toBe(expected);
  },
);

test("a token that Google has revoked is replaced in the same read", async () => {
  const { value, google } = await against(gcpStackdriver, stackdriver, [one]);
  await value();
  google.issued.clear();
  expect([await value(), google.issued.size]).toEqual([7, 1]);
});

test("a used-up quota pauses the other Google triggers of that identity", async () => {
  const { read, google, requests } = await against(gcpStackdriver, stackdriver, [{ status: 429 }]);
  await expect(read()).rejects.toMatchObject({ retryAfterMs: 5_000 });
  const other = await opened(gcpPubSub, {
    metadata: { subscriptionName: "orders" },
    auth: { GoogleApplicationCredentials: google.key },
  });
  expect([await failureOf(other.read()), requests.length]).toEqual([expect.stringMatching(/rate limit/), 1]);
});

test("gcp-pubsub aggregates with a query, and takes no partial answer", async () => {
  const metadata = { topicName: "events", mode: "MessageSizes", aggregation: "percentile90" };
  const data = {
    timeSeriesData: [{ pointData: [{ values: [{ doubleValue: 2.5 }] }, { values: [{ doubleValue: 1 }] }] }],
  };
  const { value, requests } = await against(gcpPubSub, metadata, [{}, data]);
  expect(await value()).toBe(2.5);
  expect(requests[0].url.pathname).toBe("/v3/projects/key-project/timeSeries:query");
  expect(JSON.parse(requests[0].body).query).toMatch(
    /^fetch pubsub_topic .*topic\/message_sizes'.*topic_id == 'events' \| within 300s .*percentile\(value, 90\)$/,
  );
  const partial = await against(gcpPubSub, metadata, [{ ...data, partialErrors: [{ code: 4 }] }]);
  expect(await failureOf(partial.read())).toMatch(/only in part/);
});

test.each([
  [gcpPubSub, {}, /either subscriptionName or topicName/],
  [gcpPubSub, { subscriptionName: "abc", topicName: "abc" }, /either subscriptionName or topicName/],
  [gcpPubSub, { subscriptionName: 'a"bc' }, /must be a Pub\/Sub name/],
  [gcpPubSub, { topicName: "projects/a'b/topics/abc" }, /must be a Pub\/Sub name/],
  [gcpPubSub, { topicName: "abc", mode: "a'b" }, /mode must/],
  [gcpPubSub, { topicName: "abc", aggregation: "percentile101" }, /aggregation must/],
  [gcpPubSub, { subscriptionName: "abc", subscriptionSize: "5" }, /subscriptionSize is not supported/],
  [gcpStackdriver, { ...stackdriver, alignmentPeriodSeconds: "30" }, /at least 60/],
  [gcpStackdriver, { ...stackdriver, projectId: 'a"' }, /projectId must/],
])("a trigger whose parameters do not fit is refused (%#)", (scaler, metadata, message) =>
  expect(against(scaler, metadata, [])).rejects.toThrow(message),
);

const tasks = { projectID: "myProject", queueName: "myQueue" };

test("gcp-cloudtasks adds up the queue's depth in every location, and no point is an error", async () => {
  const pages = [one, { timeSeries: [series("b", { int64Value: "5" })] }];
  const { value, asked } = await against(gcpCloudTasks, tasks, pages);
  expect(await value({ now })).toBe(12);
  expect(asked()).toMatchObject({
    filter:
      'metric.type="cloudtasks.googleapis.com/queue/depth" AND resource.labels.queue_id="myQueue" AND resource.labels.project_id="myProject"',
    "interval.startTime": "2025-01-01T11:55:00.000Z",
  });
  expect(
    (await (await against(gcpCloudTasks, tasks, pages, { series: "many" })).read()).samples,
  ).toHaveLength(2);
  expect(await failureOf((await against(gcpCloudTasks, tasks, [{}])).read())).toMatch(
    /check projectID and queueName/,
  );
});

test.each([
  { queueName: "" },
  { queueName: 'a"b' },
  { projectID: "" },
  { value: "AA" },
  { activationValue: "AA" },
  { filterDuration: "invalid" },
])("gcp-cloudtasks refuses %j", (metadata) =>
  expect(against(gcpCloudTasks, { ...tasks, ...metadata }, [])).rejects.toThrow(Object.keys(metadata)[0]),
);

test("have KEDA's metric names", () => {
  expect(metricNameOf(gcpCloudTasks, tasks)).toBe("gcp-ct-myQueue");
  expect(metricNameOf(gcpPubSub, { subscriptionName: "projects/p/subscriptions/s" })).toBe(
    "gcp-ps-projects/p/subscriptions/s",
  );
  expect(metricNameOf(gcpStackdriver, stackdriver)).toBe("gcp-stackdriver-shop");
});
