// AWS's JSON protocol, which DynamoDB, Kinesis, Secrets Manager and others speak. One call needs no SDK client.
import type { LookupFunction } from "node:net";
import { type Account, MetricError } from "../../contract/index.js";
import { parseJson, retryAfterMs } from "../http/answers.js";
import { HttpClient, type HttpResponse } from "../http/client.js";
import { jsonOrNothing } from "../oauth.js";
import type { RequestSigner } from "../http/auth.js";
import { RateLimit } from "../http/rate-limit.js";
import { awsRefusal, failUnder, isAboutCredentials } from "./errors.js";
import { type AwsHost, awsServiceUrl } from "./hosts.js";
import type { AwsEndpoint } from "./identity.js";
import { awsSigner } from "./signature.js";

/** From the service's API reference. */
export interface AwsService extends AwsHost {
  /** What it is called in a signature, if that is not `name`. */
  signingName?: string;
  /** What comes before the action in `X-Amz-Target`: `DynamoDB_20120810`. */
  target: string;
  jsonVersion: "1.0" | "1.1";
}

/** It may come between a namespace and a link: `com.amazon#Name:http://…`. */
function errorNameIn({ headers, body }: HttpResponse): string | undefined {
  const { __type: inBody } = (jsonOrNothing(body) ?? {}) as { __type?: unknown };
  const type = headers["x-amzn-errortype"] ?? inBody;
  return typeof type === "string" ? type.split(":")[0]?.split("#").at(-1) : undefined;
}

export class AwsJsonApi {
  readonly #url: URL;
  readonly #http: HttpClient;
  readonly #signer: RequestSigner;
  readonly #limit: RateLimit;

  constructor(
    private readonly service: AwsService,
    endpoint: AwsEndpoint,
    lookup: LookupFunction,
  ) {
    this.#url = awsServiceUrl(service, endpoint);
    this.#http = new HttpClient(this.#url.origin, {}, lookup);
    this.#limit = new RateLimit([this.#url, endpoint.identity]);
    this.#signer = awsSigner(service.signingName ?? service.name, endpoint.identity, lookup);
  }

  /** Only for actions that are safe to repeat. Rejects with a MetricError that quotes nothing of the answer. */
  async call(action: string, input: object, signal: AbortSignal, account?: Account): Promise<unknown> {
    const { name, target, jsonVersion } = this.service;
    const [url, body] = [this.#url, JSON.stringify(input)];
    const unsigned = {
      "content-type": `application/x-amz-json-${jsonVersion}`,
      "x-amz-target": `${target}.${action}`,
    };
    for (let isRetry = false; ; isRetry = true) {
      this.#limit.refuseDuringPause();
      const headers = await this.#signer.sign(url, unsigned, signal, { method: "POST", body });
      const answer = await this.#http.send("POST", { url, headers, signal, account }, body);
      if (answer.status === 200) return parseJson(url, answer.body);

      this.#limit.note(url, answer);
      const errorName = errorNameIn(answer);
      if (!isRetry && isAboutCredentials(errorName) && this.#signer.refused?.(headers)) continue;
      const error = awsRefusal(`${name}:${action}`, answer.status, errorName);
      const askedMs = retryAfterMs(answer.headers);
      if (askedMs === undefined) failUnder(this.#limit, error);
      throw new MetricError(error.code, error.message, { retryAfterMs: askedMs });
    }
  }

  close(): void {
    this.#http.close();
    this.#signer.close?.();
  }
}
