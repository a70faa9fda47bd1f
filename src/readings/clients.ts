// One client per namespace, endpoint and credentials, closed with its last user. Namespaces never share one, because
// a read that has started cannot be taken back: one namespace's slow queries would hold up the others.
import { MetricError } from "../../scalers/contract/index.js";
import { addTo } from "../base/counts.js";
import type { Binding } from "../catalog/trigger.js";
import { Connection, type ConnectionTools } from "./connection.js";
import { EndpointQueue } from "./endpoint-queue.js";

/** Room for 5,000 objects with a server each, while all their credentials are rotated. */
export const MAX_CLIENTS_PER_NAMESPACE = 10_000;

export interface Client {
  connection: Connection;
  readonly queue: EndpointQueue;
  /** How many readings and streams use it. */
  users: number;
}

/** For two bindings with the same keys. A poll that began before a renewal may still bring the older one. */
export const isRenewalOf = (present: Binding, { renewedAt = 0 }: Binding): boolean =>
  renewedAt > (present.renewedAt ?? 0);

export class Clients {
  /** By `clientKey`. The clients are by namespace. */
  readonly #endpoints = new Map<string, { queue: EndpointQueue; clients: Map<string, Client> }>();
  readonly #byNamespace = new Map<string, number>();

  constructor(private readonly tools: ConnectionTools) {}

  get size(): number {
    return [...this.#byNamespace.values()].reduce((sum, count) => sum + count, 0);
  }

  /** Throws RESOURCE_EXHAUSTED if this would be one client too many for the namespace. */
  acquire(binding: Binding): Client {
    const { namespace, clientKey, scaler } = binding;
    const endpoint = this.#endpoints.get(clientKey) ?? {
      queue: new EndpointQueue(scaler.concurrency, this.tools.clock),
      clients: new Map<string, Client>(),
    };
    let client = endpoint.clients.get(namespace);
    if (!client) {
      if ((this.#byNamespace.get(namespace) ?? 0) >= MAX_CLIENTS_PER_NAMESPACE) {
        throw new MetricError(
          "RESOURCE_EXHAUSTED",
          `namespace ${namespace} already uses ${MAX_CLIENTS_PER_NAMESPACE} different endpoints and ` +
            "credentials, which is the limit; let its triggers share them",
        );
      }
      addTo(this.#byNamespace, namespace, 1);
      client = { connection: new Connection(binding, this.tools), queue: endpoint.queue, users: 0 };
      endpoint.clients.set(namespace, client);
      this.#endpoints.set(clientKey, endpoint);
    }
    client.users++;
    this.renew(client, binding);
    return client;
  }

  /** Takes up the binding's credentials if they are newer than the client's. */
  renew(client: Client, binding: Binding): void {
    if (isRenewalOf(client.connection.binding, binding))
      client.connection = client.connection.renewed(binding);
  }

  async release({ namespace, clientKey }: Binding): Promise<void> {
    const clients = this.#endpoints.get(clientKey)?.clients;
    const client = clients?.get(namespace);
    if (!clients || !client || --client.users > 0) return;
    addTo(this.#byNamespace, namespace, -1);
    clients.delete(namespace);
    if (clients.size === 0) this.#endpoints.delete(clientKey);
    await client.connection.close();
  }
}
