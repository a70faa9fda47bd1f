// What /metrics says about quotas. Only the replica that runs one reports it.
import type { Registry } from "prom-client";
import { parseQuantity } from "../../../scalers/kit/quantity.js";
import { MAX_REPORTED_TRIGGERS } from "../../telemetry/exporters/readings.js";
import { type Quota, QUOTA_KINDS } from "../../resources/scaling-quota.js";
import { type Point, registerScraped } from "../../telemetry/scraped.js";
import type { Context } from "../context.js";
import { resolve } from "./quotas.js";

const AMOUNTS: Record<string, [help: string, amountOf: (quota: Quota) => string | undefined]> = {
  limit: ["The most that a quota's members may cost.", (quota) => resolve(quota).spec?.limit.trim()],
  used: ["What its members' replicas cost.", ({ status }) => status?.used],
  demand: ["What they would cost with no quota.", ({ status }) => status?.demand],
};

export function registerQuotaGauges({ source, manager }: Context, registry: Registry): void {
  const each = (pointsOf: (quota: Quota, labels: Point["labels"]) => Point[]) => (): Point[] =>
    QUOTA_KINDS.flatMap((kind) =>
      (source.store(kind).values() as Quota[]).flatMap((quota) => {
        const { namespace, name } = quota.metadata;
        return manager.runs(kind, namespace)
          ? pointsOf(quota, { quota_namespace: namespace ?? "", quota: name })
          : [];
      }),
    ).slice(0, MAX_REPORTED_TRIGGERS);

  for (const [name, [help, amountOf]] of Object.entries(AMOUNTS)) {
    const points = each((quota, labels) => {
      const value = parseQuantity(amountOf(quota) ?? "");
      return value === undefined ? [] : [{ labels, value }];
    });
    registerScraped(registry, { name: `plimsoll_quota_${name}`, help, points });
  }
  registerScraped(registry, {
    name: "plimsoll_quota_missing_replicas",
    help: "The replicas that a member wants and a quota does not give it. Absent where there are none.",
    points: each(({ status }, labels) =>
      (status?.members ?? []).flatMap((member) => {
        const [kind = "", namespace = "", name = ""] = member.name.split(/[ /]/);
        const value = member.wants - Math.max(member.share, member.has);
        return value > 0 ? { labels: { ...labels, kind, object_namespace: namespace, name }, value } : [];
      }),
    ),
  });
}
