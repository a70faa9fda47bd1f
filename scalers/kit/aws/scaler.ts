// A builder for a scaler of an AWS service that speaks JSON.
import type { z } from "zod";
import {
  type Declaration,
  type Difference,
  type Measurement,
  MetricError,
  misconfigured,
  type ReadContext,
  type Reader,
  type Scaler,
  type Values,
} from "../../contract/index.js";
import { SLOW_API_TIMEOUT_MS, timeoutParameterFor } from "../timeout.js";
import { type AwsEndpoint, awsEndpointOf, awsServiceParameters } from "./identity.js";
import { AwsJsonApi, type AwsService } from "./json-api.js";

const commonParameters = { ...awsServiceParameters, timeout: timeoutParameterFor(SLOW_API_TIMEOUT_MS) };

/** A read's deadline ends it sooner, unless the pages come very fast. */
const MOST_PAGES = 100;

/** What differs from KEDA wherever AWS credentials are used. */
export const awsDifferences: Difference[] = [
  {
    text: "the access key assumes awsRoleArn, where KEDA ignores the key",
    parameter: "awsRegion",
    when: ({ has }) => has("awsRoleArn") && has("awsSecretAccessKey"),
  },
  {
    text: 'a role is assumed with the session name "plimsoll" and not "KEDA"',
    remedy: "update any trust policy that checks it",
    parameter: "awsRegion",
    when: ({ has, podIdentity }) => has("awsRoleArn") || podIdentity,
  },
  {
    text: "the session token is read from awsSessionTokenFromEnv, where KEDA ignores it",
    parameter: "awsSessionTokenFromEnv",
    when: ({ metadata }) => metadata.awsSessionTokenFromEnv,
  },
];

export type AwsCall = <T>(
  service: AwsService,
  action: string,
  input: object,
  answer: z.ZodType<T>,
  /** The default is the read's context. */
  reader?: Reader,
) => Promise<T>;

export interface AwsScaler<D extends Declaration, Query> extends Pick<
  Scaler<D>,
  "type" | "parameters" | "metricName" | "cautions" | "differences" | "minIntervalMs" | "workInProgress"
> {
  /** The metadata of a valid trigger, apart from its region and endpoint. */
  example: Record<string, string>;
  query(values: Values<D>, series: "one" | "many"): Query;
  read(call: AwsCall, query: Query, context: ReadContext): Promise<Measurement>;
}

interface Client {
  apiOf(service: AwsService): AwsJsonApi;
  apis: Map<AwsService, AwsJsonApi>;
}

export function defineAwsScaler<const D extends Declaration, Query>(
  definition: AwsScaler<D, Query>,
): Scaler<Declaration, AwsEndpoint, Query, Client> {
  const { example, parameters, differences = [], ...facts } = definition as AwsScaler<Declaration, Query>;
  return {
    ...facts,
    defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
    parameters: { ...parameters, ...commonParameters },
    differences: [...differences, ...awsDifferences],
    examples: ({ port, secret }) => [
      {
        metadata: { ...example, awsRegion: "eu-west-1", awsEndpoint: `http://127.0.0.1:${port}` },
        auth: { awsAccessKeyID: "test", awsSecretAccessKey: secret, awsSessionToken: secret },
      },
    ],
    prepare(values, trigger) {
      const common = values as Values<typeof commonParameters>;
      const query = definition.query(values as Values<D>, trigger.series);
      return { endpoint: awsEndpointOf(common, trigger), query, timeoutMs: common.timeout };
    },
    connect(endpoint, { lookup }) {
      const apis = new Map<AwsService, AwsJsonApi>();
      function apiOf(service: AwsService): AwsJsonApi {
        const api = apis.get(service) ?? new AwsJsonApi(service, endpoint, lookup);
        apis.set(service, api);
        return api;
      }
      return { apis, apiOf };
    },
    read(client, query, context) {
      const call: AwsCall = async (service, action, input, answer, { signal, account } = context) => {
        const parsed = answer.safeParse(await client.apiOf(service).call(action, input, signal, account));
        if (parsed.success) return parsed.data;
        throw misconfigured(
          `the answer to ${service.name}:${action} is not in AWS's format; check the endpoint`,
        );
      };
      return definition.read(call, query, context);
    },
    close: ({ apis }) => apis.forEach((api) => api.close()),
  };
}

/** Yields every page. `fetch` gets the marker that `nextOf` found on the page before. */
export async function* awsPages<Page, Marker>(
  fetch: (marker?: Marker) => Promise<Page>,
  nextOf: (page: Page) => Marker | null | undefined,
): AsyncGenerator<Page> {
  let marker: Marker | undefined;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const page = await fetch(marker);
    yield page;
    marker = nextOf(page) ?? undefined;
    if (!marker) return;
  }
  throw new MetricError("RESOURCE_EXHAUSTED", `the answer has more than ${MOST_PAGES} pages; ask for less`);
}
