// Builds what a ScaledObject's step sees from a few words, with the real catalog behind it.
import { MetricError } from "../../../scalers/contract/index.js";
import { scaledObjectKind } from "../../../src/rules/definition-kinds.js";
import { stepScaledObject } from "../../../src/plans/scaled-object/step.js";
import { outcomeOf } from "../../../src/readings/outcome.js";
import { DEPLOYMENT } from "../../../src/resources/kinds.js";
import { prometheusTrigger, scaledObject } from "../../lab/objects.js";
import { servedFrom } from "../catalog/served-from.js";

export const NOW = Date.parse("2027-01-05T12:00:00Z");
export const PAUSE = "autoscaling.keda.sh/";
export const FAILS = "fails";

/** Asks for one pod for each 10. */
export const queue = (more) => ({ ...prometheusTrigger({ url: "http://127.0.0.1:1" }, "up", "10"), ...more });

export const read = (triggers, values) =>
  Promise.all(
    triggers.map((trigger, index) =>
      outcomeOf(trigger, async () => {
        const value = values[index];
        if (value === FAILS) throw new MetricError("FAILED_PRECONDITION", 'relation "jbos" does not exist');
        const { lowerBound, ...series } = typeof value === "object" ? value : { value };
        return { series: [{ labels: {}, activity: series.value, ...series }], lowerBound, timestamp: NOW };
      }),
    ),
  );

/** An idle workload of two pods that has never been polled and may sleep at once, but for what is given. */
export async function see({ values = [0], replicas = 2, spec, annotations, metadata, status, ...seen } = {}) {
  const object = scaledObject(
    "app",
    values.map((_, index) => queue({ name: "abc"[index] })),
    { pollingInterval: 30, cooldownPeriod: 300, initialCooldownPeriod: 0, ...spec },
    annotations,
  );
  const identity = {
    namespace: "default",
    uid: "u1",
    generation: 1,
    creationTimestamp: "2027-01-01T00:00:00Z",
  };
  Object.assign(object.metadata, identity, metadata);
  const definition = await (await servedFrom([object])).catalog.find(scaledObjectKind, "default", "app");
  return {
    object: { ...object, status },
    definition,
    target: { kind: DEPLOYMENT, name: "app", replicas },
    ownedHpas: seen.hpa ? [seen.hpa] : [],
    outcomes: await read(definition.triggers ?? [], values),
    ...seen,
  };
}

/** The step, with its last write of each action at hand, as in `scale.to`. */
export function step(seen, state = {}, ms = 0) {
  const result = stepScaledObject(state, seen, { now: NOW + ms, monotonic: ms });
  const byAction = Object.fromEntries(result.writes.map((write) => [write.action, write]));
  const status = byAction.setStatus?.status;
  return {
    ...result,
    ...byAction,
    actions: result.writes.map(({ action }) => action),
    status,
    conditions: Object.fromEntries(status?.conditions?.map((each) => [each.type, each]) ?? []),
  };
}

/** What is seen once the step's writes have been made. */
export function after(seen, { status, applyHpa, deleteHpa, scale }) {
  const hpa = deleteHpa ? undefined : (applyHpa?.desired ?? seen.hpa);
  return {
    ...seen,
    object: { ...seen.object, status: status ?? seen.object.status },
    target: { ...seen.target, replicas: scale?.to ?? seen.target.replicas },
    hpa,
    ownedHpas: hpa ? [hpa] : [],
  };
}

/** Takes steps 30 s apart, each with the values given for it, and makes their writes. */
export async function series(change, valuesByPoll) {
  let [seen, state] = [await see({ ...change, values: valuesByPoll[0] }), {}];
  const steps = [];
  for (const [index, values] of valuesByPoll.entries()) {
    seen = { ...seen, outcomes: await read(seen.definition.triggers, values) };
    const taken = step(seen, state, index * 30_000);
    [seen, state] = [after(seen, taken), taken.state];
    steps.push({ ...taken, replicas: seen.target.replicas, hpa: seen.hpa });
  }
  return steps;
}
