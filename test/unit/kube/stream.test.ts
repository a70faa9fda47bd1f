import { once } from "node:events";
import { createServer } from "node:https";
import { KubeConfig } from "@kubernetes/client-node";
import { expect, onTestFinished, test } from "vitest";
import { KubeClient } from "../../../src/kube/client.js";
import { createAuthority, serverCertificate } from "../../lab/certificates.js";

// The fault shows as an uncaught exception, which fails the run.
test("leaving a watch that the server still holds open, as after a 410, does not end the process", async () => {
  const ca = await createAuthority("cluster-ca");
  let closed;
  const server = createServer(await serverCertificate(ca), (_, response) => {
    closed = once(response, "close");
    response.write('{"type":"ERROR"}\n');
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const config = new KubeConfig();
  const cluster = {
    name: "lab",
    server: `https://127.0.0.1:${server.address().port}`,
    caData: btoa(ca.cert),
  };
  config.loadFromClusterAndUser(cluster, { name: "lab" });

  const handlers = {
    onOpen() {},
    onLine() {
      throw new Error("too old resource version");
    },
  };
  await expect(new KubeClient(config).stream("/watch", {}, handlers)).rejects.toThrow("too old");
  await closed;
});
