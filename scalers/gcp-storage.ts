import { exampleLogin } from "./gcp-monitoring/api.js";
import { gcpIdentityParameters, requireGcpIdentity } from "./kit/gcp/identity.js";
import { byPageToken } from "./kit/gcp/paging.js";
import { googleApi } from "./kit/gcp/tokens.js";
import {
  activation,
  countInTime,
  defineHttpScaler,
  integer,
  integerFrom,
  listOf,
  SLOW_API_TIMEOUT_MS,
  text,
  urlPath,
  z,
} from "./kit/index.js";

const SCOPE = "https://www.googleapis.com/auth/devstorage.read_only";
const PAGE_SIZE = 1_000;
const FIELDS = "kind,items(name,size),nextPageToken";

// Google's JSON leaves out an empty list, and writes a size as text.
const listing = z.object({
  kind: z.literal("storage#objects"),
  items: listOf(z.object({ name: z.string(), size: z.string() })).default([]),
  nextPageToken: z.string().optional(),
});

const remedies = { 403: "give the identity the role Storage Object Viewer", 404: "check bucketName" };

/** With the delimiter /, the prefix `in` lists `index.txt` and nothing in the folder `in/`. */
const prefixesOf = (prefix?: string, delimiter?: string): (string | undefined)[] =>
  prefix && delimiter && !prefix.endsWith(delimiter) ? [prefix, prefix + delimiter] : [prefix];

export const gcpStorage = defineHttpScaler({
  type: "gcp-storage",
  service: "Cloud Storage",
  parameters: {
    bucketName: { schema: text(), doc: "The bucket." },
    targetObjectCount: { schema: integer().default(100), role: "target", doc: "Objects per replica." },
    activationTargetObjectCount: activation(integerFrom(0), "count"),
    maxBucketItemsToScan: { schema: integerFrom(1).default(1_000), doc: "Stop counting here." },
    blobPrefix: { schema: text().optional(), doc: "Count only the names that start with this." },
    blobDelimiter: { schema: text().optional(), doc: "Leave out the names that have this after the prefix." },
    ...gcpIdentityParameters,
  },
  minIntervalMs: 5_000,
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  // It depends on when the workers move or delete an object.
  workInProgress: () => "unknown",
  metricName: ({ bucketName }) => bucketName && `gcp-storage-${bucketName}`,
  differences: [
    {
      text: "a blobPrefix that names a folder without its last delimiter counts that folder too, where KEDA reads 0",
      parameter: "blobPrefix",
      when: ({ values }) => prefixesOf(values.blobPrefix, values.blobDelimiter).length > 1,
    },
    { text: "a name that ends in / is a folder and does not count, where KEDA counts it unless it is empty" },
    { text: "a bucket that does not exist is an error, where KEDA reads 0" },
    { text: "a count that stops at maxBucketItemsToScan never scales in, where in KEDA it may" },
  ],
  examples: ({ port, secret }) => [{ metadata: { bucketName: "inbox" }, auth: exampleLogin(port, secret) }],

  prepare: (values, trigger) => ({
    server: {
      url: googleApi("storage"),
      signing: { gcp: { identity: requireGcpIdentity(values, trigger), scope: SCOPE } },
      rationed: true,
    },
    query: {
      path: urlPath`/storage/v1/b/${values.bucketName}/o`,
      prefixes: prefixesOf(values.blobPrefix, values.blobDelimiter),
      delimiter: values.blobDelimiter,
      most: values.maxBucketItemsToScan,
    },
  }),

  async read(api, { path, prefixes, delimiter, most }, context) {
    let [count, hasMore] = [0, false];
    const { lowerBound } = await countInTime(context, async (reader, add) => {
      for (const prefix of prefixes) {
        const search = { prefix, delimiter, maxResults: PAGE_SIZE, fields: FIELDS };
        for await (const page of api.within(reader).pages(listing, { path, search, remedies }, byPageToken)) {
          // A folder is an object too. Most tools leave it empty, and the others end its name with a slash.
          const objects = page.items.filter(({ name, size }) => size !== "0" && !name.endsWith("/")).length;
          count += objects;
          add(objects);
          hasMore = count > most || (count === most && page.nextPageToken !== undefined);
          if (hasMore) return;
        }
      }
    });
    return { samples: [{ value: Math.min(count, most) }], lowerBound: hasMore || lowerBound };
  },
});
