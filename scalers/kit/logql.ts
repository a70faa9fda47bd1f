// Whether Loki's empty answer means that nothing was logged, or that nobody is sending the logs.
import { z } from "zod";
import { messageOf, MetricError, type ReadContext } from "../contract/index.js";
import { listOf, uncheckedList } from "./http/answers.js";
import type { HttpApi } from "./http/api.js";

/** Long enough for a workload that logs nothing while it sleeps through a holiday. */
const LOOK_BACK_DAYS = 7;
const STREAMS_KEPT_MS = 3_600_000;
/** Together, less than the five minutes that an HPA and a cooldown wait unless told otherwise. */
const SILENT_MINUTES = 3;
const VERDICT_KEPT_MS = 30_000;

const REMEDY = 'or set ignoreNullValues: "true" to read this as 0';

/** A string, a comment or a stream selector. The first two are matched so that braces in them are passed over. */
const TOKEN = /"(?:\\.|[^"\\])*"?|`[^`]*`?|#.*|\{(?:"(?:\\.|[^"\\])*"|`[^`]*`|[^"`{}])*\}/g;
const MATCHER = /(\w+)\s*[=!]?[=~]\s*(?:"(?:\\.|[^"\\])*"|`[^`]*`)/g;

/** Labels that an agent puts on all that it sends, the most telling first. */
const AGENT_LABELS = ["namespace", "k8s_namespace_name", "job", "service_name"];
/** Another cluster has other agents. */
const CLUSTER_LABELS = ["cluster", "k8s_cluster_name"];

const labelNames = z.object({ status: z.literal("success"), data: listOf(z.string()).nullish() });
const logLines = z.object({ data: z.object({ result: uncheckedList }) });

/** Loki has no `up`. The nearest thing is any line from the other streams that the same agents send. */
async function neighboursOf(api: HttpApi, selector: string, now: number): Promise<string> {
  const { data } = await api.json(labelNames, {
    url: new URL("labels", api.connection.url).href,
    search: { query: selector, start: new Date(now - LOOK_BACK_DAYS * 86_400_000).toISOString() },
  });
  const label =
    AGENT_LABELS.find((name) => data?.includes(name)) ?? data?.find((name) => /^[a-z]\w*$/i.test(name));
  if (label === undefined) {
    const cause = `a stream selector of the query has matched no log for ${LOOK_BACK_DAYS} days`;
    throw new MetricError("UNAVAILABLE", `${cause}; check it and tenantName, ${REMEDY}`, { noSeries: true });
  }
  const ofCluster = [...selector.matchAll(MATCHER)].filter(([, name = ""]) => CLUSTER_LABELS.includes(name));
  return `{${[`${label}=~".+"`, ...ofCluster.map(([matcher]) => matcher)].join()}}`;
}

async function doubtAbout(api: HttpApi, selector: string, now: number): Promise<string | undefined> {
  const { data } = await api.json(logLines, {
    url: new URL("query_range", api.connection.url).href,
    search: { query: selector, start: new Date(now - SILENT_MINUTES * 60_000).toISOString(), limit: 1 },
  });
  if (data.result.length > 0) return undefined;
  return `nothing in ${selector} has been logged for ${SILENT_MINUTES} minutes; check the log agent, ${REMEDY}`;
}

/** Throws if the query looks where no logs ever arrive. Otherwise says why its 0 may be false, if it may. */
export async function doubtAboutSilence(
  api: HttpApi,
  query: string,
  context: ReadContext,
): Promise<string | undefined> {
  const now = context.now();
  const known = context.remember("silence", () => ({
    neighbours: new Set<string>(),
    foundAt: -Infinity,
    doubt: undefined as string | undefined,
    askedAt: -Infinity,
  }));
  if (now - known.foundAt > STREAMS_KEPT_MS) {
    const neighbours = new Set<string>();
    for (const selector of new Set(query.match(TOKEN)?.filter((token) => token.startsWith("{"))))
      neighbours.add(await neighboursOf(api, selector, now));
    Object.assign(known, { neighbours, foundAt: now });
  }
  if (now - known.askedAt < VERDICT_KEPT_MS) return known.doubt;
  let doubt: string | undefined;
  try {
    for (const selector of known.neighbours) doubt ??= await doubtAbout(api, selector, now);
  } catch (error) {
    context.signal.throwIfAborted();
    doubt = `Loki did not say whether logs still arrive: ${messageOf(error)}. Allow that query, ${REMEDY}`;
  }
  Object.assign(known, { doubt, askedAt: now });
  return doubt;
}
