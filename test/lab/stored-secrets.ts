// Serves triggers whose credentials are in a secret store, on a real clock that a test can also push forward.
import { servedFrom } from "../unit/catalog/served-from.js";
import { externalMetric } from "./objects.js";
import { until } from "./wait.js";

export const authentication = (spec, kind = "TriggerAuthentication", annotations = undefined) => ({
  apiVersion: "keda.sh/v1alpha1",
  kind,
  metadata: { name: "store", annotations },
  spec,
});

export const clusterAuthentication = (spec, annotations = { "plimsoll.dev/allowed-namespaces": "*" }) =>
  authentication(spec, "ClusterTriggerAuthentication", annotations);

export const fromSecret = (key, name = "login") => ({ valueFrom: { secretKeyRef: { name, key } } });

/** As the parameter `samples`, it makes the `echo` scaler read that value. */
export const samples = (value) => JSON.stringify([{ value }]);

function skippingClock() {
  let skipped = 0;
  const timers = new Set();
  const clock = {
    now: () => Date.now() + skipped,
    monotonic: () => performance.now() + skipped,
    after(ms, callback) {
      const cancel = () => (clearTimeout(timer.handle), timers.delete(timer));
      const timer = { at: clock.monotonic() + ms };
      timer.arm = () => {
        clearTimeout(timer.handle);
        const left = Math.min(Math.max(timer.at - clock.monotonic(), 0), 2 ** 31 - 1);
        timer.handle = setTimeout(() => (cancel(), callback()), left).unref();
      };
      timers.add(timer);
      timer.arm();
      return cancel;
    },
    skip(ms) {
      skipped += ms;
      for (const timer of timers) timer.arm();
    },
  };
  return clock;
}

/** Serves `count` ExternalMetrics, `m0` and on, through the TriggerAuthentication that comes first in `objects`. */
export function servedThrough(objects, { trigger = { type: "echo" }, count = 1, ...policy } = {}) {
  const clock = skippingClock();
  const authenticationRef = { name: "store", kind: [objects].flat()[0].kind };
  const metrics = Array.from({ length: count }, (_, index) =>
    externalMetric(`m${index}`, { ...trigger, authenticationRef }),
  );
  const served = servedFrom([metrics, objects], { clock, defaultTimeoutMs: 20_000, ...policy });
  const value = async (name = "m0") => (await served.ask(name))[0];
  return {
    ...served,
    value,
    skip: clock.skip,
    reload: (changed) => served.load([metrics, changed]),
    /** As it is resolved now. */
    trigger: () => served.catalog.definitions()[0]?.triggers[0],
    failure: () =>
      value().then(
        (read) => Promise.reject(new Error(`it read ${read}`)),
        ({ message }) => message,
      ),
    untilValue: (wanted) =>
      until(`the value is ${wanted}`, async () => (await value()) === wanted, {
        interval: 20,
        timeout: 20_000,
      }),
  };
}
