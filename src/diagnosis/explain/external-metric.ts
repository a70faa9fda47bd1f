// ExternalMetrics, and the HPAs that people write for them.
import { didYouMean } from "../../../scalers/contract/spelling.js";
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { externalMetricKind } from "../../rules/definition-kinds.js";
import { hasStatus } from "../../kube/errors.js";
import { type ExternalMetricStatus, servedName } from "../../resources/external-metric.js";
import type { Hpa } from "../../resources/hpa.js";
import { EXTERNAL_METRIC, HPA } from "../../resources/kinds.js";
import { SCALED_OBJECT_LABEL } from "../../resources/names.js";
import type { Manifest } from "../../resources/object.js";
import { selectorOf } from "../hpa-queries.js";
import { checkCustomMetrics } from "./custom-metrics.js";
import { checkDefinition, isCurrent } from "./definition.js";
import { checkHpa, describeValue, type ExternalSource, externalSources } from "./hpa.js";
import { describeSchedule, isInWindow } from "./polled.js";
import {
  askAsHpa,
  failedReading,
  FROM_STATUS,
  MAY_NOT_QUERY,
  queryMetric,
  reportReading,
  type Value,
} from "./reading.js";
import { checkApiService } from "./server.js";
import { BrokenLink, type Chain } from "./chain.js";
import { checkStatusWrites } from "./writes.js";

type ExternalMetric = Manifest<ExternalMetricStatus>;

function reportPause(chain: Chain, object: ExternalMetric): void {
  chain.ok(
    "state",
    ...describeSchedule(object),
    `${object.metadata.name} has no value until then, so no HPA scales on it`,
  );
}

async function checkReading(
  chain: Chain,
  name: string,
  object?: ExternalMetric,
  source?: ExternalSource,
): Promise<void> {
  const selector = source ? selectorOf(source) : "";
  const label = selector ? `${name}{${selector}}` : name;
  const live = await queryMetric(chain, name, selector, object?.status);
  const status = object && isCurrent(object) ? object.status : undefined;
  const note = status?.note ? [status.note] : [];
  if (live)
    return reportReading(chain, [describeValue(chain, label, live, source), ...note], note.length > 0);

  if (status?.error) throw failedReading([status.error], status);
  const value = parseQuantity(status?.value ?? "");
  if (value === undefined)
    return chain.unchecked("reading", `${MAY_NOT_QUERY}, and no status holds a value for ${name}`);
  const stored: Value = { value, series: status?.series ?? 1, time: status?.time };
  // Status has only the sum of every series.
  const line = describeValue(chain, name, stored, selector ? undefined : source);
  reportReading(chain, [line, ...note, `${FROM_STATUS}, as ${MAY_NOT_QUERY}`], note.length > 0);
}

export async function explainExternalMetric(chain: Chain, object: ExternalMetric): Promise<void> {
  const name = servedName(object);
  checkApiService(chain);
  await checkDefinition(chain, externalMetricKind, object);
  await checkStatusWrites(chain, object);
  if (isInWindow(object)) return reportPause(chain, object);
  const hpas = await chain.cluster.list<Hpa>(HPA, chain.namespace);
  const uses = (hpas ?? []).flatMap((hpa) =>
    externalSources(hpa)
      .filter(({ metric }) => metric.name.toLowerCase() === name)
      .map((source) => ({ hpa, source })),
  );
  for (const { hpa, source } of uses) {
    await checkReading(chain, name, object, source);
    await checkHpa(chain, hpa);
  }
  if (uses.length > 0) return;
  await checkReading(chain, name, object);
  if (!hpas) chain.unchecked("HPA", "you may not list HPAs");
  else chain.ok("HPA", `no HPA in namespace ${chain.namespace} uses this metric`);
}

/** A name that nothing here defines still works if a rule publishes it, or the server forwards it to another adapter. */
async function checkUndefined(chain: Chain, name: string, source: ExternalSource, hpa: Hpa): Promise<void> {
  try {
    const works =
      (await askAsHpa(chain, name, selectorOf(source))) !== undefined ||
      hpa.status?.conditions?.some(({ reason }) => reason === "ValidMetricFound");
    if (works)
      return chain.ok(
        "definition",
        `no ExternalMetric defines ${name}, so an adapter rule serves it or Plimsoll forwards it`,
      );
  } catch (error) {
    // Only a 404 says that nobody has it. The reading shows any other failure.
    if (!hasStatus(error, 404))
      return chain.unchecked("definition", `no ExternalMetric defines ${name}, but another adapter may`);
  }
  const others = (await chain.cluster.list<Manifest>(EXTERNAL_METRIC, chain.namespace)) ?? [];
  const hint = didYouMean(name, others.map(servedName));
  throw new BrokenLink(
    "definition",
    `the HPA asks for ${name}, and namespace ${chain.namespace} has no ExternalMetric of that name${hint}`,
    "Create the ExternalMetric in the HPA's namespace, or correct metric.name in the HPA.",
  );
}

export async function explainHpa(chain: Chain, hpa: Hpa): Promise<void> {
  const sources = externalSources(hpa);
  chain.subject.isAsleep = async () =>
    (await chain.pods.readiness(chain.namespace, hpa.spec.scaleTargetRef))?.wanted === 0;
  if (sources.length > 0) checkApiService(chain);
  if (!(await checkCustomMetrics(chain, hpa)) && sources.length === 0)
    chain.ok("definition", "the HPA has no external or custom metric, so Plimsoll plays no part in it");
  for (const source of sources) {
    const name = source.metric.name.toLowerCase();
    const owner = source.metric.selector?.matchLabels?.[SCALED_OBJECT_LABEL];
    const defined = await chain.cluster.list<ExternalMetric>(EXTERNAL_METRIC, chain.namespace);
    const object = defined?.find((each) => servedName(each) === name);
    if (owner !== undefined)
      chain.unchecked("definition", `${name} is a metric of the ScaledObject ${owner}; explain that`);
    else if (!defined) chain.unchecked("definition", "you may not read ExternalMetrics");
    else if (object) await checkDefinition(chain, externalMetricKind, object);
    else await checkUndefined(chain, name, source, hpa);
    if (object && isInWindow(object)) return reportPause(chain, object);
    await checkReading(chain, name, object, source);
  }
  await checkHpa(chain, hpa);
}
