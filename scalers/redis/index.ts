// Six trigger types: a list or a stream, on one server, behind sentinels, or in a cluster.
import type { Address } from "../kit/index.js";
import type { RedisServer } from "./connection.js";
import { listSize } from "./lists.js";
import { addressesOf, loginOf, sentinelParameters } from "./parameters.js";
import { redisScaler, type Topology } from "./scaler.js";
import { streamBacklog } from "./streams.js";
import {
  type ClusterEndpoint,
  clusterNodes,
  type SentinelEndpoint,
  sentinelMaster,
  singleServer,
} from "./topologies.js";

const MOST_ADDRESSES = 32;

const single: Topology<RedisServer> = {
  cautions: [
    {
      text: "only the first address is read",
      when: ({ values: { address = [], host = [] } }) => address.length > 1 || host.length > 1,
    },
  ],
  endpoint: (values, trigger) => ({ ...loginOf(values), ...(addressesOf(values, trigger, 1)[0] as Address) }),
  connect: singleServer,
};

const cluster: Topology<ClusterEndpoint> = {
  endpoint: (values, trigger) => ({
    login: loginOf(values),
    addresses: addressesOf(values, trigger, MOST_ADDRESSES),
  }),
  connect: clusterNodes,
};

const sentinel: Topology<SentinelEndpoint> = {
  parameters: sentinelParameters,
  example: { sentinelMaster: "main" },
  endpoint(values, trigger) {
    const { sentinelMaster: master = "", sentinelUsername: username, sentinelPassword: password } = values;
    const { login, addresses } = cluster.endpoint(values, trigger);
    return {
      addresses,
      login,
      master,
      sentinelLogin: { database: 0, username, password, tls: login.tls, isSentinel: true },
    };
  },
  connect: sentinelMaster,
};

export const redis = redisScaler("redis", single, listSize);
export const redisCluster = redisScaler("redis-cluster", cluster, listSize);
export const redisSentinel = redisScaler("redis-sentinel", sentinel, listSize);
export const redisStreams = redisScaler("redis-streams", single, streamBacklog);
export const redisClusterStreams = redisScaler("redis-cluster-streams", cluster, streamBacklog);
export const redisSentinelStreams = redisScaler("redis-sentinel-streams", sentinel, streamBacklog);
