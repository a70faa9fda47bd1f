// A Secret changes while the old token still works, so no failure prompts Plimsoll to look.
import { startCluster } from "../../lab/cluster.js";
import { credentials, deployment, prometheusTrigger, scaledObject, secret } from "../../lab/objects.js";
import { until } from "../../lab/wait.js";
import { figure, repeat } from "../figures.js";
import { startStandIn } from "../stand-in.js";

export default async function () {
  const cluster = await startCluster({ controllers: [] });
  const backend = await startStandIn({ value: () => 7 });
  const trigger = prometheusTrigger(backend, "backlog", "1", { authModes: "bearer" });
  await cluster.apply([
    ...credentials("login", { bearerToken: "first" }),
    deployment("app"),
    scaledObject("app", [{ ...trigger, authenticationRef: { name: "login" } }], { pollingInterval: 30 }),
  ]);
  await cluster.startPlimsoll();
  const firstReadWith = (token) =>
    until(`${token} is in use`, () =>
      backend.reads.find(({ authorization }) => authorization === `Bearer ${token}`),
    );
  await firstReadWith("first");

  const times = await repeat(5, async (round) => {
    const rotatedAt = performance.now();
    await cluster.apply(secret("login", { bearerToken: `token-${round}` }));
    return ((await firstReadWith(`token-${round}`)).at - rotatedAt) / 1000;
  });
  return [
    figure("Secret changed until in use, worst of 5", Math.max(...times), {
      unit: "s",
      digits: 2,
      atMost: 15,
      keda: "not within 15 s",
    }),
  ];
}
