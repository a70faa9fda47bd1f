import { decimal, defineScaler, HttpClient, httpUrl, statusError, toMetricValue } from "plimsoll/scaler";

export default defineScaler({
  type: "nginx",
  parameters: {
    url: { schema: httpUrl(), doc: "The address of nginx's stub_status page." },
    connections: { schema: decimal().default(100), role: "target", doc: "Connections per replica." },
  },

  prepare({ url }, trigger) {
    const { origin, hostname } = new URL(url);
    trigger.requireHost(hostname);
    return { endpoint: origin, query: url };
  },

  connect: (origin, { lookup }) => new HttpClient(origin, {}, lookup),

  async read(client, address, { signal }) {
    const url = new URL(address);
    const { status, body } = await client.get({ url, signal });
    if (status !== 200) throw statusError(url, status);
    const active = /^Active connections: (\d+)/.exec(body)?.[1];
    return { samples: [{ value: toMetricValue(active, "the count of active connections") }] };
  },

  close: (client) => client.close(),
});
