import { decimal, defineScaler, flag, invalidParameter, messageOf, text } from "./contract/index.js";
import { parseSelector } from "./kit/values/selector.js";

interface Pod {
  spec?: { nodeName?: string };
  status?: { phase?: string };
}

const FINISHED = ["Succeeded", "Failed"];

export const kubernetesWorkload = defineScaler({
  type: "kubernetes-workload",
  parameters: {
    podSelector: { schema: text(), doc: "A label selector, such as `app=web,tier in (a,b)`." },
    value: { schema: decimal().optional(), role: "target", doc: "Matching pods per replica." },
    activationValue: { schema: decimal().default(0), role: "activation", doc: "Active above this count." },
    groupByNode: { schema: flag().default(false), doc: "Count the nodes that the pods are assigned to." },
  },
  workInProgress: () => "unknown",
  metricName: (_values, { namespace }) => `workload-${namespace}`,
  examples: () => [{ backend: "cluster", metadata: { podSelector: "app=web" } }],

  prepare({ podSelector, groupByNode }) {
    try {
      parseSelector(podSelector);
    } catch (error) {
      throw invalidParameter("podSelector", `podSelector: ${messageOf(error)}`, "write it as in app=web");
    }
    return { endpoint: {}, query: { podSelector, groupByNode } };
  },

  connect: () => ({}),
  async read(_client, { podSelector, groupByNode }, context) {
    const pods = context.list({
      apiVersion: "v1",
      plural: "pods",
      labelSelector: podSelector,
      fieldSelector: FINISHED.map((phase) => `status.phase!=${phase}`).join(),
    });
    let count = 0;
    const nodes = new Set<string>();
    for await (const { spec, status } of pods as AsyncIterable<Pod>) {
      if (FINISHED.includes(status?.phase ?? "")) continue;
      count++;
      if (spec?.nodeName) nodes.add(spec.nodeName);
    }
    return { samples: [{ value: groupByNode ? nodes.size : count }] };
  },
  close() {},
});
