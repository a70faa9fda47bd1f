import {
  countInTime,
  defineHttpScaler,
  flag,
  integer,
  repeated,
  SLOW_API_TIMEOUT_MS,
  text,
  urlPath,
  z,
} from "../kit/index.js";
import { patternCompiler } from "../kit/pattern.js";
import {
  accountEndpoint,
  accountParameters,
  CONNECTION_DOC,
  exampleConnection,
  sharedKeySigner,
} from "./account.js";
import { globToPattern } from "./glob.js";
import { boundIfSecondary } from "./secondary.js";

/** A fifth of what Azure allows, because parsing a page holds up every other read. */
const PAGE_SIZE = 1_000;

// An empty element is read as "".
const listing = z
  .object({
    EnumerationResults: z.object({
      Blobs: z.literal("").or(z.object({ Blob: repeated(z.object({ Name: z.string() })) })),
      NextMarker: z.string().optional(),
    }),
  })
  .transform(({ EnumerationResults: { Blobs, NextMarker } }) => ({
    names: Blobs === "" ? [] : Blobs.Blob.map(({ Name }) => Name),
    marker: NextMarker,
  }));

export const azureBlob = defineHttpScaler({
  type: "azure-blob",
  service: "Azure Blob Storage",
  parameters: {
    blobContainerName: { schema: text(), doc: "The container." },
    blobCount: { schema: integer().default(5), role: "target", doc: "Blobs per replica." },
    activationBlobCount: {
      schema: integer().default(0),
      role: "activation",
      doc: "Active above this count.",
    },
    blobPrefix: { schema: text().optional(), doc: "A folder, with or without its last delimiter." },
    blobDelimiter: { schema: text().default("/"), doc: "What separates folders in a name." },
    recursive: {
      schema: flag().default(false),
      doc: "Count every blob whose name starts with `blobPrefix`.",
    },
    globPattern: {
      schema: text().optional(),
      doc: "Count the blobs, at any depth, whose whole name matches.",
    },
    connection: {
      schema: text().optional(),
      from: ["auth", "env", "metadata"],
      secret: true,
      doc: CONNECTION_DOC,
    },
    ...accountParameters,
  },
  workInProgress: () => "unknown",
  defaultTimeoutMs: SLOW_API_TIMEOUT_MS,
  minIntervalMs: 5_000,
  metricName: ({ blobContainerName }) => blobContainerName && `azure-blob-${blobContainerName}`,
  differences: [
    {
      text: "blobPrefix may end in the delimiter, where KEDA adds a second one and reads 0",
      parameter: "blobPrefix",
      when: ({ values: { blobPrefix, blobDelimiter = "/", recursive } }) =>
        !recursive && blobPrefix?.endsWith(blobDelimiter),
    },
    {
      text: "a listing of more than 100 pages of 1,000 names gives a lower bound, which never scales in",
      remedy: "narrow it with blobPrefix",
    },
  ],
  examples: ({ port, secret }) => [
    { metadata: { blobContainerName: "inbox" }, auth: { connection: exampleConnection(port, secret) } },
  ],

  prepare(values, trigger) {
    const { blobContainerName, blobPrefix, globPattern } = values;
    const delimiter = values.recursive ? undefined : values.blobDelimiter;
    return {
      ...accountEndpoint("blob", values, trigger),
      query: {
        path: urlPath`/${blobContainerName}`,
        prefix:
          blobPrefix && delimiter && !blobPrefix.endsWith(delimiter) ? blobPrefix + delimiter : blobPrefix,
        delimiter: globPattern ? undefined : delimiter,
        pattern: globPattern && globToPattern(globPattern),
      },
    };
  },
  signer: sharedKeySigner,

  async read(api, { path, prefix, delimiter, pattern }, context) {
    const search = { restype: "container", comp: "list", maxresults: PAGE_SIZE, prefix, delimiter };
    const request = { path, search, remedies: { 404: "check blobContainerName" } };
    const counted = await countInTime(context, async (reader, add) => {
      for await (const { names } of api.within(reader).pages(listing, request, {
        format: "xml",
        next: ({ marker }) => (marker ? { search: { marker } } : undefined),
      })) {
        const matches = pattern && (await patternCompiler("globPattern", reader.account))(pattern);
        add((matches ? names.filter(matches) : names).length);
      }
    });
    return boundIfSecondary(api.connection.url, counted);
  },
});
