// Where each consumer library keeps a partition's checkpoint in Blob Storage, and in what form.
import { type HttpApi, misconfigured, statusError, toMetricValue, urlPath, z } from "../kit/index.js";
import { jsonOrNothing } from "../kit/oauth.js";

export const STRATEGIES = ["azureFunction", "blobMetadata", "goSdk", "dapr"] as const;

const FUNCTIONS_CONTAINER = "azure-webjobs-eventhub";

export interface Place {
  /** The blob's path, which the partition's ID completes. */
  prefix: string;
  /** Today's libraries write the blob's metadata, and the older ones JSON. */
  form: "metadata" | "json";
}

interface Consumer {
  host: string;
  hub: string;
  group: string;
  container?: string;
  strategy?: (typeof STRATEGIES)[number];
}

/** In the order to try. Functions and Dapr have moved to today's libraries, so their strategies try that form too. */
export function placesOf({ host, hub, group, strategy, ...given }: Consumer): Place[] {
  const isFunction = strategy === "azureFunction" || given.container === undefined;
  const container = isFunction || !given.container ? FUNCTIONS_CONTAINER : given.container;
  const place = (form: Place["form"], name: string): Place => {
    // As in KEDA, blobContainer may go on to name a folder.
    const folders = `${container.replace(/^\/+|\/+$/g, "")}/${name}`.split("/");
    const start = encodeURIComponent(folders.pop() ?? "");
    return {
      form,
      prefix: `${folders.map((folder) => urlPath`/${folder}`).join("")}/${start}`,
    };
  };
  if (strategy === "goSdk") return [place("json", "")];
  // Most libraries write these names in lower case, and some as they were given.
  const folders = new Set([
    `${host}/${hub}/${group}`.toLowerCase(),
    `${host}/${hub}/${group.toLowerCase()}`,
    `${host}/${hub}/${group}`,
  ]);
  const current = [...folders].map((folder) => place("metadata", `${folder}/checkpoint/`));
  if (strategy === "blobMetadata") return current;
  if (strategy === "dapr") return [...current, place("json", `dapr-${hub}-${group}-`)];
  return [...current, place("json", isFunction ? `${host}/${hub}/${group}/` : `${group}/`)];
}

const fields = z.record(z.string(), z.unknown());

/** .NET writes SequenceNumber, Java sequenceNumber and Python sequence_number. Go puts it inside `checkpoint`. */
function sequenceNumberIn(json: string): number | undefined {
  if (json === "") return undefined;
  const lease = fields.safeParse(jsonOrNothing(json)).data;
  if (!lease) throw misconfigured("a checkpoint is not JSON; check checkpointStrategy and blobContainer");
  const written = Object.entries(fields.safeParse(lease.checkpoint).data ?? lease);
  const [number, offset] = [/^sequence_?number$/i, /^offset$/i].map(
    (name) => written.find(([key]) => name.test(key))?.[1],
  );
  // A consumer writes this blob when it takes the partition, before it has finished any event.
  const isOnlyLease =
    lease.checkpoint === null ||
    number === null ||
    (!number && (offset === null || offset === "" || offset === "-1"));
  return isOnlyLease ? undefined : toMetricValue(number, "a checkpoint's sequence number");
}

/** The sequence number of the last event that the consumers have finished, if there is one. */
export async function checkpointOf(
  storage: HttpApi,
  places: readonly Place[],
  partition: string,
): Promise<number | undefined> {
  for (const { prefix, form } of places) {
    const { url, status, headers, body } = await storage.send({ path: prefix + partition });
    // Consumers create both when they first run. Any other 404 is from a wrong address.
    if (status === 404 && /^(Blob|Container)NotFound$/.test(String(headers["x-ms-error-code"]))) continue;
    if (status !== 200) {
      const remedy = "check storageConnection, or give the identity the role Storage Blob Data Reader";
      throw statusError(url, status, status < 500 ? remedy : undefined, headers);
    }
    return form === "json"
      ? sequenceNumberIn(body)
      : toMetricValue(headers["x-ms-meta-sequencenumber"], "a checkpoint's sequence number");
  }
  return undefined;
}
