// Replays published answers of the services, so that a scaler does not only meet answers written for it.
import * as arrow from "apache-arrow";
import rhea from "rhea";
import { expect, onTestFinished, test, vi } from "vitest";
import { azureEventHub } from "../../../scalers/azure-eventhub/index.js";
import { azureLogAnalytics } from "../../../scalers/azure-log-analytics.js";
import { dynatrace } from "../../../scalers/dynatrace/index.js";
import { forgejoRunner } from "../../../scalers/forgejo-runner.js";
import { gcpCloudTasks } from "../../../scalers/gcp-monitoring/cloudtasks.js";
import { gcpStorage } from "../../../scalers/gcp-storage.js";
import { ibmmq } from "../../../scalers/ibmmq.js";
import { influxdb } from "../../../scalers/influxdb/index.js";
import { startEventHubs } from "../../lab/event-hubs.js";
import { messagesOf, startFlight } from "../../lab/flight.js";
import { startGoogle } from "../../lab/google.js";
import { startEntra, trustStandIns } from "../../lab/service-bus.js";
import { failureOf, opened, recordingServer } from "../../lab/trigger-reads.js";

const serving = async (body) => (await recordingServer(() => ({ body }))).url;
const read = async (scaler, metadata, auth, context) =>
  (await opened(scaler, { metadata, auth, series: "many" })).read(context);
const valuesBy = (label, { samples }) =>
  Object.fromEntries(samples.map(({ labels, value }) => [labels[label], value]));

test("influxdb: the example in InfluxData's reference for annotated CSV", async () => {
  const serverURL = await serving(`#group,false,false,true,true,false,false,true,true,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string,string
#default,mean,,,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement,host,region
,,0,2022-12-31T05:41:24Z,2023-01-31T05:41:24.001Z,2023-01-01T00:52:00Z,15.43,mem,m,A,east
,,1,2022-12-31T05:41:24Z,2023-01-31T05:41:24.001Z,2023-01-01T00:52:00Z,59.25,mem,m,B,east
,,2,2022-12-31T05:41:24Z,2023-01-31T05:41:24.001Z,2023-01-01T00:52:00Z,52.62,mem,m,C,east
`);
  const measured = await read(influxdb, { serverURL, organizationName: "o", query: "q" }, {});
  expect(valuesBy("host", measured)).toEqual({ A: 15.43, B: 59.25, C: 52.62 });
});

// The rows are from influxdb3/tests/server in influxdata/influxdb, and the columns' types from its planner's tests.
// The server sends a dictionary's column as plain text.
async function readInfluxDb3(queryType, query, names, rows) {
  const types = { time: new arrow.TimestampNanosecond(), usage: new arrow.Float64() };
  const columns = names.map((name, at) => {
    const cells = rows.map((row) => (name === "time" ? Date.parse(row[at]) : row[at]));
    return [name, arrow.vectorFromArray(cells, types[name] ?? new arrow.Utf8())];
  });
  const { url: serverURL } = await startFlight(messagesOf(Object.fromEntries(columns)));
  const metadata = { serverURL, influxVersion: "3", database: "foo", metricKey: "usage", queryType, query };
  return read(influxdb, metadata, {});
}

test("influxdb: the result of SQL in InfluxDB 3's test of Flight", async () => {
  const { samples } = await readInfluxDb3(
    "FlightSQL",
    "SELECT host, region, time, usage FROM cpu",
    ["host", "region", "time", "usage"],
    [
      ["s1", "us-east", "2065-01-07T17:28:56Z", 0.9],
      ["s1", "us-east", "2065-01-07T17:28:57Z", 0.89],
      ["s1", "us-east", "2065-01-07T17:28:58Z", 0.85],
    ],
  );
  expect(samples).toEqual([{ value: 0.85, labels: { host: "s1", region: "us-east" } }]);
});

test("influxdb: two measurements with equal tags, from InfluxDB 3's tests of InfluxQL", async () => {
  const measured = await readInfluxDb3(
    "InfluxQL",
    "SELECT host, region, usage FROM cpu, mem",
    ["iox::measurement", "time", "host", "region", "usage"],
    [
      ["cpu", "2065-01-07T17:28:50Z", "s1", "us-east", 0.9],
      ["cpu", "2065-01-07T17:28:51Z", "s1", "us-east", 0.89],
      ["cpu", "2065-01-07T17:28:52Z", "s1", "us-east", 0.85],
      ["mem", "2065-01-07T17:28:53Z", "s1", "us-east", 0.5],
      ["mem", "2065-01-07T17:28:54Z", "s1", "us-east", 0.6],
      ["mem", "2065-01-07T17:28:55Z", "s1", "us-east", 0.7],
    ],
  );
  expect(valuesBy("_measurement", measured)).toEqual({ cpu: 0.85, mem: 0.7 });
});

test("dynatrace: the last five points of an answer in the tests of dynatrace-oss/api-client-python", async () => {
  const series = {
    dimensions: ["HOST-82F576674F19AC16"],
    dimensionMap: { "dt.entity.host": "HOST-82F576674F19AC16" },
    timestamps: [1621024800000, 1621024860000, 1621024920000, 1621024980000, 1621025040000],
    values: [89.81637573242188, 89.69545491536458, 89.85825602213542, 88.23282877604167, 89.50394694010417],
  };
  const host = await serving({
    totalCount: 1,
    nextPageKey: null,
    result: [{ metricId: "builtin:host.cpu.idle", data: [series] }],
  });
  const measured = await read(
    dynatrace,
    { host, metricSelector: "m" },
    { token: "t" },
    { now: () => 1621025040000 },
  );
  // The largest of the points that may still be filling, and of the one before them.
  expect(valuesBy("dt.entity.host", measured)).toEqual({ "HOST-82F576674F19AC16": 89.85825602213542 });
});

test("dynatrace: a count that was cut short, from the tests of dynatrace-oss/dtctl, with its field named r", async () => {
  const notification = {
    severity: "WARNING",
    arguments: ["500"],
    notificationType: "SCAN_LIMIT_GBYTES",
    message: "Your execution was stopped after 500 gigabytes of data were scanned.",
  };
  const host = await serving({
    state: "SUCCEEDED",
    progress: 100,
    result: {
      records: [{ r: "194414758" }],
      types: [{ indexRange: [0, 0], mappings: { r: { type: "long" } } }],
    },
    metadata: { grail: { scannedBytes: 500000000000, notifications: [notification], sampled: false } },
  });
  const measured = await read(dynatrace, { host, query: "q" }, { token: "t" });
  expect(measured.samples).toEqual([{ value: 194414758, labels: {} }]);
  expect(measured.lowerBound).toBeTruthy();
});

test("azure-log-analytics: the example in Microsoft's page on the response format", async () => {
  const [entra, distrust] = await Promise.all([startEntra(), trustStandIns()]);
  onTestFinished(() => void [entra.stop(), distrust()]);
  const columns = [
    { name: "Category", type: "string" },
    { name: "count_", type: "long" },
  ];
  const rows = [
    ["Administrative", 20839],
    ["Recommendation", 122],
    ["Alert", 64],
    ["ServiceHealth", 11],
  ];
  const logAnalyticsResourceURL = await serving({ tables: [{ name: "PrimaryResult", columns, rows }] });
  const measured = await read(
    azureLogAnalytics,
    {
      workspaceId: "w",
      query: "q",
      tenantId: "tenant",
      clientId: "app",
      cloud: "private",
      logAnalyticsResourceURL,
    },
    { clientSecret: entra.clientSecret, activeDirectoryEndpoint: entra.env.AZURE_AUTHORITY_HOST },
  );
  expect(valuesBy("Category", measured)).toEqual(Object.fromEntries(rows));
});

test("gcp-cloudtasks: the example in Google's page on the structure of time series", async () => {
  const google = await startGoogle();
  const series = {
    metric: {
      labels: { log: "kubelet", severity: "DEFAULT" },
      type: "logging.googleapis.com/log_entry_count",
    },
    resource: {
      type: "gce_instance",
      labels: { instance_id: "5106847938295940291", zone: "us-central1-a", project_id: "a-gcp-project" },
    },
    metricKind: "DELTA",
    valueType: "INT64",
    points: [
      {
        interval: { startTime: "2019-12-20T20:25:38Z", endTime: "2019-12-20T20:26:38Z" },
        value: { int64Value: "20" },
      },
    ],
  };
  vi.stubEnv("CLOUDSDK_API_ENDPOINT_OVERRIDES_MONITORING", await serving({ timeSeries: [series] }));
  const measured = await read(
    gcpCloudTasks,
    { projectID: "a-gcp-project", queueName: "q" },
    { GoogleApplicationCredentials: google.key },
  );
  expect(valuesBy("zone", measured)).toEqual({ "us-central1-a": 20 });
});

// Recorded from the service on 2018-09-07. Each object is cut to the fields that the scaler asks for.
test("gcp-storage: three pages from storage.replay in googleapis/google-cloud-go", async () => {
  const google = await startGoogle();
  const kind = "storage#objects";
  const pages = {
    "": {
      kind,
      nextPageToken: "ChBvYmovd2l0aC9zbGFzaGVz",
      items: [{ name: "obj/with/slashes", size: "16" }],
    },
    ChBvYmovd2l0aC9zbGFzaGVz: { kind, nextPageToken: "CgRvYmox", items: [{ name: "obj1", size: "16" }] },
    CgRvYmox: { kind, items: [{ name: "obj2", size: "16" }] },
  };
  const { url } = await recordingServer(({ url }) => ({
    body: pages[url.searchParams.get("pageToken") ?? ""],
  }));
  vi.stubEnv("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE", url);
  const auth = { GoogleApplicationCredentials: google.key };
  expect(await read(gcpStorage, { bucketName: "b", blobPrefix: "obj" }, auth)).toEqual({
    samples: [{ value: 3 }],
  });
});

test("forgejo-runner: the answer that Forgejo's TestAPIAdminActionsGetJobs expects", async () => {
  const address = await serving([
    {
      id: 393,
      run_id: 891,
      attempt: 1,
      handle: "18e9cf40-c2f6-409f-b832-b945ea7dc79b",
      repo_id: 1,
      owner_id: 1,
      name: "job_2",
      needs: null,
      runs_on: ["ubuntu-latest"],
      // It waits, although it has a task.
      task_id: 47,
      status: "waiting",
    },
  ]);
  const metadata = { address, global: "true", labels: "ubuntu-latest" };
  const { value } = await opened(forgejoRunner, {
    metadata,
    auth: { token: "t" },
    wantsWorkInProgress: false,
  });
  expect(await value()).toBe(1);
});

async function readIbmMq(queueName, body, status) {
  const metadata = { host: (await recordingServer(() => ({ status, body }))).url, queueName };
  const auth = { username: "a", password: "b" };
  return (await opened(ibmmq, { metadata, auth, wantsWorkInProgress: false })).read();
}

// Without its explanation and action. The example has no status, and KEDA's test gives this message 404.
test("ibmmq: the unknown queue manager in IBM's page REST API error handling, for MQ 9.0", async () => {
  const message = "MQWB0009E: Could not query the queue manager 'QM1'";
  const reading = readIbmMq("Q1", { error: [{ type: "rest", messageId: "MQWB0009E", message }] }, 404);
  expect(await failureOf(reading)).toMatch(/^FAILED_PRECONDITION .*the queue manager's name/);
});

// It answers another command, in plain text. A success without a depth must not read as 0.
test("ibmmq: the success in IBM's README of ibm-messaging/mq-dotnet-administration-with-mqrestapi", async () => {
  const reading = readIbmMq("Q1", {
    commandResponse: [{ completionCode: 0, reasonCode: 0, text: ["AMQ8014I: IBM MQ channel created."] }],
    overallReasonCode: 0,
    overallCompletionCode: 0,
  });
  expect(await failureOf(reading)).toBe("UNAVAILABLE IBM MQ gave no CURDEPTH for Q1 (reason 0)");
});

// It too answers a command in plain text.
test("ibmmq: the missing object in MQSCCommand.unit.test.ts of zowe/zowe-cli-mq-plugin", async () => {
  const text = "AMQ8147: IBM MQ object NEWSVRCONN not found.";
  const reading = readIbmMq("NEWSVRCONN", {
    commandResponse: [{ completionCode: 2, reasonCode: 2085, text }],
    overallCompletionCode: 2,
    overallReasonCode: 3008,
  });
  expect(await failureOf(reading)).toMatch(/^FAILED_PRECONDITION .*no such local queue/);
});

test("ibmmq: the queue with messages in ibmmq_scaler_test.go of kedacore/keda", async () => {
  const parameters = { curdepth: 10, type: "QLOCAL", queue: "DEV.QUEUE.1" };
  const { samples } = await readIbmMq("DEV.QUEUE.1", {
    commandResponse: [{ completionCode: 0, reasonCode: 0, parameters }],
    overallReasonCode: 0,
    overallCompletionCode: 0,
  });
  expect(samples).toEqual([{ value: 10, backlog: 10 }]);
});

test("ibmmq: the example in the docs of wphillipmoore/mq-rest-admin-common", async () => {
  const parameters = { queue: "MY.QUEUE", curdepth: 0, maxdepth: 5000 };
  const { samples } = await readIbmMq("MY.QUEUE", {
    commandResponse: [{ completionCode: 0, reasonCode: 0, parameters }],
    overallCompletionCode: 0,
    overallReasonCode: 0,
  });
  expect(samples).toEqual([{ value: 0, backlog: 0 }]);
});

test("ibmmq: a queue manager's answer for a missing queue, posted by ayoyu in kedacore/keda#5854", async () => {
  const reading = readIbmMq("bar", {
    commandResponse: [
      { completionCode: 2, reasonCode: 2085, message: ["AMQ8147E: IBM MQ object bar not found."] },
    ],
    overallReasonCode: 3008,
    overallCompletionCode: 2,
  });
  expect(await failureOf(reading)).toMatch(/^FAILED_PRECONDITION .*no such local queue/);
});

// The messages have the fields and AMQP types of mock-hub, which the tests of Azure/azure-sdk-for-js run against.
test.for([
  ["mock-hub's partition without events", [[-1, -1, "-1", 0, true]], 0],
  [
    "the emptied partition in EventHubMessageSerializerTest of Azure's SDK for Java",
    [[1343, 1500, "102", 1569275540, true]],
    0,
  ],
  [
    // The report leaves out whether they are empty.
    "a real hub's partitions, posted by abhishekpandey003 in Azure/azure-sdk-for-java#12511",
    [
      [0, 5, "196216", "2020-06-24T10:37:40.557Z"],
      [0, 5, "308320", "2020-06-24T10:37:40.312Z"],
    ],
    12,
  ],
])("azure-eventhub: %s", async ([, partitions, unprocessed]) => {
  const hubs = await startEventHubs(partitions);
  hubs.tamper = ([status, body], { type, partition }) => {
    if (type !== "com.microsoft:partition") return [status, body && { ...body, type }];
    const [first, last, offset, time, isEmpty] = partitions[partition];
    const properties = {
      name: "orders",
      type,
      begin_sequence_number: rhea.types.wrap_long(first),
      last_enqueued_sequence_number: rhea.types.wrap_long(last),
      last_enqueued_offset: offset,
      last_enqueued_time_utc: new Date(time),
      ...(isEmpty && { is_partition_empty: true }),
      partition,
    };
    return [status, properties];
  };
  const storage = await recordingServer(() => ({
    status: 404,
    headers: { "x-ms-error-code": "BlobNotFound" },
  }));
  const storageConnection = `BlobEndpoint=${storage.url};SharedAccessSignature=sig=s`;
  const auth = { connection: hubs.connection, storageConnection };
  const { samples } = await read(azureEventHub, { eventHubName: "orders" }, auth);
  expect(samples).toMatchObject([{ value: unprocessed, consumers: { most: partitions.length } }]);
});
