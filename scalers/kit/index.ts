// The kit: what scalers are built from. Plug-ins get the same exports from `plimsoll/scaler`.
//
//   http/    defineHttpScaler, for a backend that answers in JSON, XML or text. Start at ../loki.ts
//   sql/     defineSqlScaler, for a database. See ../postgresql
//   net/     for any other protocol: the bounded socket, redialling, TLS and the proxy. See ../redis,
//            and ../external for net/grpc.ts, which is imported by path
//   values/  combining numbers and series, and the limits on an answer
//   parameters.ts, timeout.ts   the parameters that most scalers have
//   aws/, azure/, gcp/   cloud identities and their signers. Import these by path, so that others do not load them
//   signer.ts, oauth.ts, token-cache.ts   what the clouds share: signing a request, and getting and keeping a token
//   count-in-time.ts, late-points.ts   a backlog too large to count, and points that are not yet complete
//   promql/, logql.ts   whether an empty answer means 0
//   pattern.ts, quantity.ts   users' regular expressions, and Kubernetes quantities
export * from "../contract/index.js";
export { z } from "zod";

export { listOf, parseJson, parseXml, repeated, retryAfterMs, statusError } from "./http/answers.js";
export { HttpApi, type Paging } from "./http/api.js";
export { header, httpAuth, httpAuthCautions, httpAuthParameters, type RequestSigner } from "./http/auth.js";
export { basicAuthorization, HttpClient } from "./http/client.js";
export { type ApiResponse, HttpConnection, type HttpServer } from "./http/connection.js";
export { type ApiRequest, urlPath } from "./http/request.js";
export { defineHttpScaler } from "./http/scaler.js";

export type { SqlConnection, SqlDriver, Statement, Table } from "./sql/driver.js";
export { defineSqlScaler } from "./sql/scaler.js";

export { type Address, formatAddress, parseAddress } from "./net/address.js";
export { connectionError, type Line, Redialer } from "./net/redialer.js";
export { BoundedSocket } from "./net/socket.js";
export { brokerTls, brokerTlsParameters, chooseTls, impliedTlsDifference } from "./net/tls-parameters.js";
export { tlsOptions, type TlsSettings } from "./net/tls.js";

export { countInTime } from "./count-in-time.js";
export { activation, integerFrom, target, thresholdParameters } from "./parameters.js";
export { deadlineDifference, SLOW_API_TIMEOUT_MS, timeoutParameter } from "./timeout.js";
export { aggregate, type Operation } from "./values/aggregate.js";
export { requireSeriesCount } from "./values/limits.js";
export { measurementOf, type Series, textLabels } from "./values/series.js";
