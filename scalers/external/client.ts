// Loaded on first use, as it imports the gRPC library.
import type { LookupFunction } from "node:net";
import { fromJSON } from "@grpc/proto-loader";
import { GrpcClient, type GrpcMethod, type GrpcServer } from "../kit/net/grpc.js";
import { descriptor, type Replies, type Requests, SERVICE } from "./protocol.js";

type Methods = { [Name in keyof Requests]: GrpcMethod<Requests[Name], Replies[Name]> } & {
  StreamIsActive: GrpcMethod<Requests["IsActive"], Replies["IsActive"]>;
  StreamMetricSpec: GrpcMethod<Requests["GetMetricSpec"], Replies["GetMetricSpec"]>;
};

export interface ExternalScaler {
  client: GrpcClient;
  methods: Methods;
}

const methods = fromJSON(descriptor(), { longs: Number, defaults: true })[SERVICE] as unknown as Methods;

export const connectExternal = (server: GrpcServer, lookup: LookupFunction): ExternalScaler => ({
  client: new GrpcClient(server, "the external scaler", lookup, "enableTLS"),
  methods,
});
