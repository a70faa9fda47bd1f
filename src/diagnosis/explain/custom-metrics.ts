// The Pods and Object metrics of an HPA.
import { messageOf } from "../../../scalers/contract/index.js";
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { counted } from "../../base/counted.js";
import { hasStatus } from "../../kube/errors.js";
import type { Hpa } from "../../resources/hpa.js";
import { CUSTOM_API_V1BETA1 as CUSTOM_API } from "../../resources/metrics-apis.js";
import { type AskedMetric, askedMetrics, urlOf } from "../hpa-queries.js";
import { describeValue } from "./hpa.js";
import { failedReading } from "./reading.js";
import { BrokenLink, type Chain } from "./chain.js";

const GUIDE = "docs/prometheus-adapter.md";

async function checkProvider(chain: Chain): Promise<void> {
  const { registered, isPlimsoll, failure, service } = await chain.cluster.provider(CUSTOM_API);
  const { apiService, group } = CUSTOM_API;
  const through = service ? ` through the Service ${service.namespace}/${service.name}` : "";
  if (!registered) {
    throw new BrokenLink(
      "APIService",
      `${apiService} does not exist, so nothing serves Pods and Object metrics`,
      `Let Plimsoll serve them: with the chart, set customMetrics.enabled=true (${GUIDE}).`,
    );
  }
  if (failure !== undefined) {
    const remedy =
      "See that the pods behind that Service are ready, and that the control plane can reach them.";
    throw new BrokenLink("APIService", [`${apiService} gets no answer${through}`, failure], remedy);
  }
  if (isPlimsoll) return chain.ok("APIService", `Plimsoll answers for ${group}${through}`);
  chain.ok(
    "APIService",
    `another adapter answers for ${group}${through}`,
    "plimsoll check --cluster --adapter-config FILE says whether Plimsoll would serve this HPA",
  );
}

async function checkReading(chain: Chain, hpa: Hpa, asked: AskedMetric): Promise<void> {
  const { name } = asked.metric;
  const undefinedRemedy = `Correct the HPA's metric, or add a rule or an ExternalMetric for it (${GUIDE}).`;
  let items: { value: string; timestamp: string }[];
  try {
    ({ items } = await chain.cluster.client.request<{ items: typeof items }>(
      "GET",
      await urlOf(chain.cluster, hpa, asked),
    ));
  } catch (error) {
    if (hasStatus(error, 403))
      return chain.unchecked("reading", `you may not query ${name} in ${CUSTOM_API.group}`);
    if (hasStatus(error, 404)) throw new BrokenLink("reading", messageOf(error), undefinedRemedy);
    throw failedReading([messageOf(error)], undefined, error);
  }
  if (items.length === 0)
    throw new BrokenLink(
      "reading",
      `none of the workload's pods has a value for ${name}`,
      "See that Prometheus scrapes them, and check the HPA's selector.",
    );
  const value = Number(items.reduce((sum, item) => sum + (parseQuantity(item.value) ?? 0), 0).toFixed(3));
  const { kind, name: objectName } = asked.describedObject ?? {};
  const subject = kind ? `${kind} ${objectName}` : counted(items.length, "pod");
  chain.ok(
    "reading",
    describeValue(chain, `${name} of ${subject}`, { value, series: 1, time: items[0]?.timestamp }, asked),
  );
}

/** Says whether the HPA has any. */
export async function checkCustomMetrics(chain: Chain, hpa: Hpa): Promise<boolean> {
  const metrics = askedMetrics(hpa).filter(({ source }) => source !== "external");
  if (metrics.length > 0) await checkProvider(chain);
  for (const asked of metrics) await checkReading(chain, hpa, asked);
  return metrics.length > 0;
}
