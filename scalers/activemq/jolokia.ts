// Both ActiveMQ brokers publish a queue's length as a JMX attribute, which Jolokia serves over HTTP.
import { unescape } from "node:querystring";
import {
  basicAuthorization,
  brokerTlsParameters,
  chooseTls,
  header,
  type HttpApi,
  type HttpServer,
  invalidParameter,
  MetricError,
  misconfigured,
  missingParameter,
  type TriggerContext,
  type Values,
  type WorkInProgress,
  z,
} from "../kit/index.js";

/** Jolokia escapes with `!`. A name that was already escaped for KEDA stays as it is. */
const inPath = (name: string): string =>
  encodeURIComponent(name.replace(/!?([!/])/g, "!$1")).replaceAll("%2F", "/");

export interface UrlTemplate {
  /** The parameter that holds a template of the user's own. */
  parameter: string;
  /** Without its scheme. */
  standard: string;
  /** The attribute that counts a queue's messages, and the one that counts those of them which consumers have. */
  attributes: { all: string; taken: string };
  /** Its first group is a parameter's name, in any case. */
  placeholder: RegExp;
  /** A name as the broker writes it in an MBean's name. */
  inMBean(name: string): string;
}

/** The URL of the attribute, with `names` in the template's placeholders. */
function attributeUrl(
  { parameter, placeholder, ...template }: UrlTemplate,
  text: string,
  names: Record<string, string | undefined>,
): URL {
  const filled = text.replace(placeholder, (written, key: string) => {
    const name = Object.keys(names).find((known) => known.toLowerCase() === key.toLowerCase());
    if (name === undefined)
      throw invalidParameter(parameter, `${parameter} has the unknown field ${written}`);
    const value = names[name];
    if (value === undefined) throw missingParameter([name, parameter], `${name} is required`);
    if (name !== "managementEndpoint") return inPath(template.inMBean(value));
    if (!value.includes("://") && URL.canParse(`http://${value}`)) return value;
    throw invalidParameter(
      name,
      `${name} must be host:port`,
      `for https, give the whole URL in ${parameter}`,
    );
  });
  const url = URL.parse(filled);
  // Jolokia also runs operations, such as purge, on a GET. Its `p` parameter replaces the path.
  const onlyReads = url && /^[^:]*\/read\/[^/]+:/.test(unescape(url.pathname)) && !url.searchParams.has("p");
  if (onlyReads && /^https?:$/.test(url.protocol)) return url;
  throw invalidParameter(parameter, `${parameter} must be the http:// or https:// URL of a Jolokia read`);
}

/** A key of the MBean that a template names, as written there. */
export const keyIn = (template: string | undefined, key: string): string | undefined =>
  new RegExp(`[:,]${key}=([^,/]+)`).exec(unescape(template ?? ""))?.[1];

const { ca, cert, key, keyPassword, unsafeSsl } = brokerTlsParameters;

export const tlsParameters = {
  ca: { ...ca, doc: `${ca.doc} It turns HTTPS on.` },
  cert: { ...cert, doc: `${cert.doc} It turns HTTPS on.` },
  key,
  keyPassword,
  unsafeSsl,
};

export function workInProgressIn(
  { attributes }: UrlTemplate,
  own: string | undefined,
  isWanted: boolean,
): WorkInProgress {
  if (own !== undefined && !own.endsWith(`/${attributes.all}`)) return "unknown";
  return isWanted ? "included" : "omitted";
}

export interface Query {
  url: string;
  /** Set if the URL reads both attributes, and the value is their difference. */
  attributes?: UrlTemplate["attributes"];
}

/** The server, and the attribute's path on it. `own` is the user's template, and `names` fill a template in. */
export function jolokiaRead(
  template: UrlTemplate,
  own: string | undefined,
  names: Record<string, string | undefined>,
  values: Values<typeof tlsParameters> & { username: string; password: string; corsHeader?: string },
  trigger: TriggerContext,
): { server: HttpServer; query: Query } {
  const on = own === undefined ? undefined : /^https:/i.test(own);
  const tls = chooseTls(values, { parameter: template.parameter, on });
  const url = attributeUrl(template, own ?? `${tls ? "https" : "http"}://${template.standard}`, names);
  const headers = {
    authorization: basicAuthorization(`${values.username}:${values.password}`),
    ...header("corsHeader", "origin", values.corsHeader ?? `http://${url.host}`),
  };
  const server = { url: url.origin, headers, tls };
  if (workInProgressIn(template, own, trigger.wantsWorkInProgress) !== "omitted")
    return { server, query: { url: url.pathname + url.search } };
  const { attributes } = template;
  return { server, query: { url: `${url.pathname},${attributes.taken}`, attributes } };
}

const answerSchema = z.object({ status: z.number(), value: z.unknown().optional() });
const FORBIDDEN = "check the user's role, and that jolokia-access.xml allows corsHeader as an origin";

/** `names` lists the parameters that choose the queue. */
export async function readAttribute(
  api: HttpApi,
  { url, attributes }: Query,
  names: string,
): Promise<number> {
  const notFound = `check ${names}, and that this broker is the active one`;
  // Jolokia puts its own status in the body, usually under an HTTP 200.
  const { status, value } = await api.json(answerSchema, {
    url,
    remedies: { 403: FORBIDDEN, 404: notFound },
  });
  if (status === 200 && !attributes) return api.check(z.number(), value);
  if (status === 200 && attributes) {
    const counts = api.check(z.record(z.string(), z.unknown()), value);
    const count = (name: string): number => api.check(z.number(), counts[name]);
    return Math.max(count(attributes.all) - count(attributes.taken), 0);
  }
  if (status === 404) throw misconfigured(`the broker has no such queue; ${notFound}`);
  if (status === 403) throw misconfigured(`Jolokia refused the read; ${FORBIDDEN}`);
  if (status < 500) throw misconfigured(`Jolokia answered with status ${status}; check ${names}`);
  throw new MetricError("UNAVAILABLE", `Jolokia answered with status ${status}; see the broker's log`);
}
