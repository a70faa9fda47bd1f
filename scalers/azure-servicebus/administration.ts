// Service Bus's management API, which answers in Atom.
import { createHmac } from "node:crypto";
import {
  type ApiResponse,
  type HttpApi,
  MetricError,
  misconfigured,
  parseXml,
  repeated,
  type RequestSigner,
  statusError,
  z,
} from "../kit/index.js";

const API_VERSION = "2021-05";
const PAGE_SIZE = 100;
const MAX_PAGES = 101;
export const SIGNATURE_SECONDS = 3_600;
const NEEDS_RIGHTS = "the key needs Manage rights, or the identity the Azure Service Bus Data Owner role";

const description = z.object({
  CountDetails: z.object({ ActiveMessageCount: z.string().regex(/^\d{1,18}$/) }),
});
const title = z.union([z.string(), z.object({ "#text": z.string() }).transform((node) => node["#text"])]);
const entry = z.object({ title, content: z.record(z.string(), z.unknown()) });
const link = z.object({ "@rel": z.string().optional() });
const feed = z.object({ feed: z.object({ link: repeated(link), entry: repeated(entry) }) });
const single = z.object({ entry });

export interface Entity {
  name: string;
  activeMessages: number;
}

interface SharedKey {
  keyName: string;
  key: string;
}

export function sharedAccessSignature(address: string, { keyName, key }: SharedKey): string {
  const resource = encodeURIComponent(address);
  const expiry = Math.floor(Date.now() / 1000) + SIGNATURE_SECONDS;
  const signature = createHmac("sha256", key).update(`${resource}\n${expiry}`).digest("base64");
  return `SharedAccessSignature sr=${resource}&sig=${encodeURIComponent(signature)}&se=${expiry}&skn=${encodeURIComponent(keyName)}`;
}

export const sharedKeySigner = (key: SharedKey): RequestSigner => ({
  sign: (url, headers) =>
    Promise.resolve({ ...headers, authorization: sharedAccessSignature(url.origin + url.pathname, key) }),
});

async function documentIn({ url, status, headers, body }: ApiResponse): Promise<unknown> {
  // Asked for a path that names nothing, Service Bus may answer 200 with this feed.
  if (status === 404 || (status === 200 && body.includes(">Publicly Listed Services<"))) {
    throw misconfigured(
      `${url.host} has no entity at ${url.pathname}; check the queue, topic and subscription`,
    );
  }
  if (status !== 200) throw statusError(url, status, status === 401 ? NEEDS_RIGHTS : undefined, headers);
  return parseXml(url, body);
}

function entityIn({ title, content }: z.output<typeof entry>, path: string): Entity {
  if ("TopicDescription" in content) {
    throw misconfigured(`${path} is a topic; set topicName and subscriptionName in place of queueName`);
  }
  const { data } = description.safeParse(content.QueueDescription ?? content.SubscriptionDescription);
  if (data) return { name: title, activeMessages: Number(data.CountDetails.ActiveMessageCount) };
  throw misconfigured(`Service Bus gave no ActiveMessageCount for ${path}; the key needs Manage rights`);
}

export async function getEntity(api: HttpApi, path: string): Promise<Entity> {
  const document = await documentIn(await api.send({ path, search: { "api-version": API_VERSION } }));
  return entityIn(api.check(single, document).entry, path);
}

export async function* listEntities(api: HttpApi, path: string): AsyncIterable<Entity> {
  for (let pages = 0, skip = 0; pages < MAX_PAGES; pages++) {
    const search = { "api-version": API_VERSION, $top: PAGE_SIZE, $skip: skip };
    const page = api.check(feed, await documentIn(await api.send({ path, search }))).feed;
    yield* page.entry.map((each) => entityIn(each, path));
    if (!page.link.some((each) => each["@rel"] === "next")) return;
    skip += page.entry.length;
  }
  throw new MetricError("RESOURCE_EXHAUSTED", `the list of entities has more than ${MAX_PAGES} pages`);
}
