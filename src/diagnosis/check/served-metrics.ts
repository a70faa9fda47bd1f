// `check --cluster`: whether Plimsoll serves each metric of an HPA that users wrote, or would after a move.
import pLimit from "p-limit";
import { messageOf } from "../../../scalers/contract/index.js";
import { type Problem, problem } from "../../../scalers/contract/problem.js";
import type { AdapterConfig } from "../../adapter/config.js";
import { openAdapter } from "../../adapter/index.js";
import { ResourceNames } from "../../adapter/resource-names.js";
import { candidatesFor } from "../../adapter/rule-metrics.js";
import { BothApis } from "../../adapter/service.js";
import { parseQuery } from "../../api/queries.js";
import { systemClock } from "../../base/clock.js";
import { METADATA_LIST } from "../../kube/client.js";
import { hasStatus } from "../../kube/errors.js";
import { createReadings } from "../../readings/readings.js";
import { servedKeyOf } from "../../resources/external-metric.js";
import type { Hpa } from "../../resources/hpa.js";
import { EXTERNAL_METRIC, HPA, pathOf, POD } from "../../resources/kinds.js";
import { METRICS_APIS, type MetricsApi } from "../../resources/metrics-apis.js";
import { SCALED_OBJECT_LABEL } from "../../resources/names.js";
import { type KubeObject, type Manifest, objectKey } from "../../resources/object.js";
import type { Policy } from "../../rules/scope.js";
import { FileSource } from "../../sources/file-source.js";
import { createTelemetry } from "../../telemetry/telemetry.js";
import { apiFor, type AskedMetric, askedMetrics, describedKind, urlOf } from "../hpa-queries.js";
import type { UserCluster } from "../user-cluster.js";
import type { CheckOptions } from "./options.js";
import { type ObjectReport, objectReport } from "./report.js";

/** Resolves with the number of values in the answer. */
type Ask = (api: MetricsApi, url: string) => Promise<number>;

const askLive =
  ({ client }: UserCluster): Ask =>
  async (_, url) =>
    (await client.request<{ items?: unknown[] }>("GET", url)).items?.length ?? 0;

/** Runs the server's own code here, against the Prometheus that the user can reach. */
async function askRules(
  cluster: UserCluster,
  file: string,
  policy: Policy,
  options: CheckOptions,
): Promise<Ask> {
  const readings = createReadings(new FileSource(""), policy, createTelemetry("silent"));
  const service = new BothApis({
    definitions: readings.service,
    rules: (await openAdapter(file, options, () => {})).start(readings, systemClock),
    resources: new ResourceNames(cluster.client),
    findPods: (namespace, { text: labelSelector }) =>
      cluster.client.list(pathOf(POD, namespace), {
        query: { labelSelector },
        accept: METADATA_LIST,
        project: ({ metadata }: KubeObject) => metadata.name,
      }),
    clock: systemClock,
  });
  return async (api, url) => {
    const { external, custom } = parseQuery(api, url);
    return (await (custom ? service.getCustomMetric(custom) : service.getMetric(external))).values.length;
  };
}

/** Gives a function that says, for each metric of an HPA, what becomes of it. */
async function metricJudge(
  cluster: UserCluster,
  externalMetrics: readonly Manifest[],
  policy: Policy,
  options: CheckOptions,
): Promise<(hpa: Hpa) => Promise<Problem[]>> {
  const { adapterConfig: file, adapterRules: config, prometheusUrl } = options;
  const definitions = new Map(externalMetrics.map((object) => [servedKeyOf(object), object.metadata.name]));
  const providers = await Promise.all(METRICS_APIS.map((api) => cluster.provider(api)));
  const ours = METRICS_APIS.filter((_, index) => providers[index]?.registered && providers[index].isPlimsoll);
  const rules = file && config && prometheusUrl ? await askRules(cluster, file, policy, options) : undefined;

  async function judge(hpa: Hpa, asked: AskedMetric): Promise<Problem> {
    const { name } = asked.metric;
    const path = ["spec", "metrics", asked.index, asked.source, "metric", "name"];
    const served = (message: string): Problem => problem("served", path, `${name} ${message}`);
    const api = apiFor(asked);
    const isLive = ours.includes(api);
    const definition =
      asked.source !== "object" && definitions.get(objectKey(hpa.metadata.namespace, name.toLowerCase()));
    const ask = config && !definition ? rules : isLive ? askLive(cluster) : undefined;
    const verb = ask === rules || !isLive ? "would be" : "is";
    try {
      if (ask) {
        if ((await ask(api, await urlOf(cluster, hpa, asked))) > 0)
          return served(`${verb} served, and has a value`);
        throw new Error("no series matches the HPA's pods or selector");
      }
      if (definition) return served(`would be served by the ExternalMetric ${definition}`);
      if (config) return await byNameAlone(cluster, config, asked, path);
    } catch (error) {
      if (hasStatus(error, 403))
        return problem("unchecked", path, `${name} is not checked: ${messageOf(error)}`);
      return problem(
        "reference",
        path,
        `${name} ${verb === "is" ? "has" : "would have"} no value: ${messageOf(error)}`,
      );
    }
    return problem(
      "unchecked",
      path,
      `Plimsoll does not answer for ${api.group}, and has no definition of ${name}`,
      {
        remedy:
          "before it takes that API over, check prometheus-adapter's rules with --adapter-config, or write an ExternalMetric",
      },
    );
  }

  return (hpa) =>
    Promise.all(
      askedMetrics(hpa)
        .filter(({ metric }) => metric.selector?.matchLabels?.[SCALED_OBJECT_LABEL] === undefined)
        .map((asked) => judge(hpa, asked)),
    );
}

/** A list that the user may not read is left out here. The report on the other objects names it. */
export async function reportOnHpas(
  cluster: UserCluster,
  policy: Policy,
  options: CheckOptions,
): Promise<ObjectReport[]> {
  const metrics = (await cluster.list<Manifest>(EXTERNAL_METRIC, options.namespace)) ?? [];
  const hpas = (await cluster.list<Hpa>(HPA, options.namespace)) ?? [];
  const judge = await metricJudge(cluster, metrics, policy, options);
  const reports = await pLimit(8).map(hpas, async (hpa) =>
    objectReport({ ...hpa.metadata, kind: HPA.kind }, await judge(hpa)),
  );
  return reports.filter(({ findings }) => findings.length > 0);
}

/** Throws if no rule can publish the metric, whatever series there are. */
async function byNameAlone(
  cluster: UserCluster,
  config: AdapterConfig,
  asked: AskedMetric,
  path: Problem["path"],
): Promise<Problem> {
  const { name } = asked.metric;
  const kind = await describedKind(cluster, asked);
  const candidates = candidatesFor(config, kind ? name : name.toLowerCase(), kind);
  if (candidates.length === 0) throw new Error(`no rule publishes it${kind ? ` for ${kind.plural}` : ""}`);
  const named = candidates.find(({ rule }) => rule.onlyName !== undefined);
  return named
    ? problem("served", path, `${name} would be served by ${named.rule.title}, if Prometheus has its series`)
    : problem("unchecked", path, `whether a rule publishes ${name} depends on Prometheus' series`, {
        remedy: "add --prometheus-url, for example through kubectl port-forward",
      });
}
