// KEDA labels a trigger that has no name with the Go type of its scaler. Dashboards match on that.

/** The types whose label is not the type in camel case, followed by "Scaler". */
const IRREGULAR = new Map(
  Object.entries({
    activemq: "activeMQ",
    arangodb: "arangoDB",
    "artemis-queue": "artemis",
    "aws-dynamodb": "awsDynamoDB",
    "aws-dynamodb-streams": "awsDynamoDBStreams",
    "azure-eventhub": "azureEventHub",
    "azure-servicebus": "azureServiceBus",
    beanstalkd: "Beanstalkd",
    couchdb: "couchDB",
    cpu: "cpuMemory",
    "gcp-cloudtasks": "gcpCloudTasks",
    "gcp-pubsub": "pubsub",
    "gcp-stackdriver": "stackdriver",
    "gcp-storage": "gcs",
    influxdb: "influxDB",
    memory: "cpuMemory",
    "metrics-api": "metricsAPI",
    mongodb: "mongoDB",
    mysql: "mySQL",
    "nats-jetstream": "natsJetStream",
    "new-relic": "newrelic",
    postgresql: "postgreSQL",
    rabbitmq: "rabbitMQ",
    "redis-cluster": "redis",
    "redis-cluster-streams": "redisStreams",
    "redis-sentinel": "redis",
    "redis-sentinel-streams": "redisStreams",
    solarwinds: "solarWinds",
    splunk: "Splunk",
  }),
);

export function kedaScalerName(type: string): string {
  const base = IRREGULAR.get(type) ?? type.replace(/-(\w)/g, (_, letter: string) => letter.toUpperCase());
  return `${base}Scaler`;
}
