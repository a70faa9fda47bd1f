// A stand-in answers for KEDA's operator, over gRPC with mutual TLS.
import { expect, onTestFinished, test } from "vitest";
import { KedaForwarder } from "../../../src/api/keda-forward.js";
import { parseSelector } from "../../../src/resources/selector.js";
import { startKedaMetricsService } from "../../lab/keda-stand-in.js";
import { until } from "../../lab/wait.js";
import { manualTelemetry } from "./fixtures.js";

const QUERY = {
  namespace: "shop",
  name: "s0-queue",
  selector: parseSelector("scaledobject.keda.sh/name=web"),
};

const stored = ({ stringData }) => ({
  data: Object.fromEntries(Object.entries(stringData).map(([key, pem]) => [key, btoa(pem)])),
});

async function start() {
  const asked = [];
  const keda = await startKedaMetricsService((request) => (asked.push(request), "1500m"));
  const telemetry = manualTelemetry();
  const kube = { request: async () => stored(keda.secret) };
  const secret = { namespace: "keda", name: "kedaorg-certs" };
  const forwarder = new KedaForwarder(
    {
      kedaOperator: keda.address,
      kedaOperatorSecret: `${secret.namespace}/${secret.name}`,
      forwardTimeout: 5_000,
    },
    kube,
    telemetry,
  );
  onTestFinished(() => (forwarder.close(), keda.stop()));
  return { asked, keda, kube, clock: telemetry.clock, ask: () => forwarder.forward(QUERY) };
}

test("the operator is asked for the ScaledObject that the selector names, also while the API server is away", async () => {
  const { asked, kube, clock, ask } = await start();
  expect(await ask()).toMatchObject({
    kind: "ExternalMetricValueList",
    items: [
      {
        metricName: "s0-queue",
        metricLabels: {},
        timestamp: expect.stringMatching(/^20.*Z$/),
        value: "1500m",
      },
    ],
  });
  expect(asked).toEqual([{ name: "web", namespace: "shop", metricName: "s0-queue" }]);
  kube.request = () => Promise.reject(new Error("unreachable"));
  clock.advance(120_000);
  expect((await ask()).items).toHaveLength(1);
});

test("a Secret that is incomplete or from another CA is refused, and its replacement is picked up", async () => {
  const { keda, kube, clock, ask } = await start();
  kube.request = async () => ({ data: {} });
  await expect(ask()).rejects.toMatchObject({
    code: 500,
    message: expect.stringContaining("ca.crt in the Secret keda/kedaorg-certs"),
  });

  const other = await startKedaMetricsService(() => "0");
  other.stop();
  kube.request = async () => stored(other.secret);
  clock.advance(2_000);
  await expect(ask()).rejects.toMatchObject({
    code: 503,
    message: expect.stringContaining("cannot be reached"),
  });

  kube.request = async () => stored(keda.secret);
  clock.advance(2_000);
  expect((await until("the operator answers", ask)).items).toHaveLength(1);
});
