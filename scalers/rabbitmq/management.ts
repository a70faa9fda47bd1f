// RabbitMQ's HTTP management API.
import type { LookupFunction } from "node:net";
import {
  aggregate,
  basicAuthorization,
  HttpApi,
  HttpConnection,
  listOf,
  type Measurement,
  MetricError,
  misconfigured,
  type ReadContext,
  urlPath,
  z,
} from "../kit/index.js";
import { countInTime } from "../kit/count-in-time.js";
import type { ManagementEndpoint } from "./endpoint.js";
import { type QueueState, sampleOf } from "./modes.js";
import { type Broker, MAX_PAGE_SIZE, type Query } from "./query.js";

const rate = z.object({ rate: z.number() }).optional();
const count = z.number().optional();
const queueSchema = z.object({
  state: z.string().optional(),
  messages: count,
  messages_ready: count,
  messages_details: rate,
  message_stats: z
    .object({
      publish_details: rate,
      deliver_get_details: rate,
      ack: count,
      deliver_no_ack: count,
      get_no_ack: count,
    })
    .optional(),
});
const pageSchema = z.object({ items: listOf(queueSchema, MAX_PAGE_SIZE), page_count: z.number() });
const overviewSchema = z.object({ rates_mode: z.string() });

type Queue = z.output<typeof queueSchema>;

const HALTED = ["down", "minority", "crashed", "stopped"];

function statesOf(queues: Queue[], { queueName, excludeUnacknowledged }: Query): QueueState[] {
  const states = queues.flatMap((queue) => {
    const messages = excludeUnacknowledged ? queue.messages_ready : queue.messages;
    const { publish_details: published, deliver_get_details: delivered } = queue.message_stats ?? {};
    return messages === undefined
      ? []
      : [{ messages, published: published?.rate ?? 0, delivered: delivered?.rate ?? 0 }];
  });
  // A queue has no count in its first seconds, and that must not hide the others' backlog. But a queue that is
  // down may hold any number of messages, and an uncounted one may hold the only work.
  const uncounted = queues.filter((queue) => queue.messages === undefined);
  const down = uncounted.some(({ state = "running" }) => !["running", "idle"].includes(state));
  if (states.length === queues.length || (!down && states.some(({ messages }) => messages > 0)))
    return states;
  throw new MetricError(
    "UNAVAILABLE",
    `RabbitMQ gave no message count for "${queueName}": the queue is seconds old or down, or statistics are off`,
  );
}

/** With `isPartial`, more queues match than could be listed in time. */
interface Found {
  queues: Queue[];
  isPartial?: boolean;
}

async function namedQueue(api: HttpApi, vhost: string, name: string): Promise<Found> {
  const remedies = { 404: `check that vhost "${vhost}" has the queue "${name}"` };
  return { queues: [await api.json(queueSchema, { path: urlPath`/api/queues/${vhost}/${name}`, remedies })] };
}

async function matchingQueues(
  api: HttpApi,
  vhost: string,
  name: string,
  pageSize: number,
  context: ReadContext,
): Promise<Found> {
  const request = {
    path: urlPath`/api/queues/${vhost}`,
    search: { page: 1, use_regex: true, name, page_size: pageSize },
    remedies: {
      400: "check that queueName is a valid regular expression",
      404: `check that the vhost "${vhost}" exists`,
    },
  };
  const queues: Queue[] = [];
  const { lowerBound } = await countInTime(context, async (reader, add) => {
    const pages = api.within(reader).pages(pageSchema, request, {
      next: ({ page_count }, _headers, read) =>
        read < page_count ? { search: { page: read + 1 } } : undefined,
    });
    for await (const { items } of pages) {
      queues.push(...items);
      add(items.length);
    }
  });
  return { queues, isPartial: Boolean(lowerBound) };
}

/** A queue has no statistics until it is used, or when the broker keeps none. */
function finishedIn(queues: Queue[]): number | undefined {
  const counts = queues.flatMap(({ message_stats: stats }) =>
    stats ? [(stats.ack ?? 0) + (stats.deliver_no_ack ?? 0) + (stats.get_no_ack ?? 0)] : [],
  );
  return counts.length > 0 ? aggregate("sum", counts) : undefined;
}

/** RabbitMQ omits a rate that has counted nothing yet, but also every rate when it is not measuring them. */
async function requireRates(api: HttpApi, queues: Queue[]): Promise<void> {
  if (queues.some(({ message_stats: stats }) => stats?.publish_details ?? stats?.deliver_get_details)) return;
  if (queues.every((queue) => queue.messages === undefined || queue.messages_details)) {
    const overview = await api.json(overviewSchema, {
      path: "/api/overview",
      search: { columns: "rates_mode" },
    });
    if (overview.rates_mode !== "none") return;
  }
  throw misconfigured(
    "RabbitMQ reports no message rates; turn on its metrics collector and management.rates_mode",
  );
}

async function measure(
  api: HttpApi,
  vhost: string,
  query: Query,
  context: ReadContext,
): Promise<Measurement> {
  const { queueName, mode, regex } = query;
  const { queues, isPartial } = regex
    ? await matchingQueues(api, vhost, queueName, regex.pageSize, context)
    : await namedQueue(api, vhost, queueName);
  if (queues.length === 0) {
    const doubt = `no queue in vhost "${vhost}" matches queueName; correct it, or set ignoreNullValues if that means 0`;
    return { samples: [{ value: 0 }], noData: true, ...(!regex?.ignoreNullValues && { doubt }) };
  }

  const states = statesOf(queues, query);
  const isWhole = !isPartial && states.length === queues.length;
  if (mode !== "QueueLength") await requireRates(api, queues);
  const combined = (field: keyof QueueState): number =>
    aggregate(
      regex?.operation ?? "sum",
      states.map((state) => state[field]),
    );
  const state = {
    messages: Math.floor(combined("messages")),
    published: combined("published"),
    delivered: combined("delivered"),
  };
  const sample = sampleOf(mode, state);
  // A replicated queue that has lost its leader or its majority keeps an old count, or 0.
  const halted = queues.find(({ state = "" }) => HALTED.includes(state));
  if (halted)
    return { samples: [sample], lowerBound: `a queue's state is ${halted.state}, so its count may be old` };
  if (!isWhole) return { samples: [sample], lowerBound: true };
  const isSum = mode === "QueueLength" && (regex?.operation ?? "sum") === "sum";
  return { samples: [{ ...sample, completed: isSum ? finishedIn(queues) : undefined }] };
}

export function connectManagement(endpoint: ManagementEndpoint, lookup: LookupFunction): Broker {
  const { base, vhost, login, tls, signing } = endpoint;
  const headers = login && { authorization: basicAuthorization(`${login.username}:${login.password}`) };
  const connection = new HttpConnection({ url: base, headers, tls, signing }, lookup);
  return {
    read: (query, context) =>
      measure(new HttpApi(connection, "RabbitMQ's management API", context), vhost, query, context),
    close: () => connection.close(),
  };
}
