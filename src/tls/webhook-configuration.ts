// Fills in the two fields of the ValidatingWebhookConfiguration that no manifest can know: the caBundle of a
// generated CA, and a random path. Only kube-apiserver and administrators can read that path, so a caller that
// has it may be told about a namespace's objects.
import { randomBytes } from "node:crypto";
import { WEBHOOK_CONFIGURATION } from "../resources/kinds.js";
import type { KubeObject } from "../resources/object.js";
import type { Certificate } from "./certificate.js";
import { type Observed, planBundle } from "./plan.js";
import { type Installation, isOwnService, SharedObject } from "./shared-object.js";
import { decodeBundle, encodeBundle } from "./stored.js";

export const WEBHOOK_PATH_PREFIX = "/validate/";
const RANDOM_PATH = /^\/validate\/[0-9a-f]{32}$/;

interface Webhook {
  clientConfig: { caBundle?: string; service?: { namespace: string; name: string; path?: string } };
}

type Configuration = KubeObject & { webhooks?: Webhook[] };

export class WebhookConfiguration {
  readonly #object: SharedObject<Configuration, Certificate[]>;

  constructor(
    private readonly options: Installation,
    onChange: () => void,
  ) {
    const target = { kind: WEBHOOK_CONFIGURATION, name: options.serviceName };
    const bundleOf = (seen: Configuration): Certificate[] =>
      decodeBundle(this.#own(seen)[0]?.clientConfig.caBundle);
    this.#object = new SharedObject(options, target, bundleOf, onChange);
  }

  #own(configuration = this.#object.latest): Webhook[] {
    return (
      configuration?.webhooks?.filter(({ clientConfig }) =>
        isOwnService(this.options, clientConfig.service),
      ) ?? []
    );
  }

  get paths(): string[] {
    return this.#own().flatMap(
      ({ clientConfig }) => clientConfig.service?.path?.match(RANDOM_PATH)?.[0] ?? [],
    );
  }

  /** Resolves with what is wrong, if anything. Without `generated`, the caBundle is someone else's to keep. */
  async refresh(generated: Omit<Observed, "bundle"> | undefined): Promise<string | undefined> {
    const own = this.#own();
    if (own.length === 0) return undefined;
    const planned = generated && planBundle({ ...generated, bundle: this.#object.seen });
    if (!planned && this.paths.length === own.length) return undefined;

    const path = this.paths[0] ?? WEBHOOK_PATH_PREFIX + randomBytes(16).toString("hex");
    const webhooks = this.#object.latest?.webhooks?.map((webhook) => {
      if (!own.includes(webhook)) return webhook;
      const { service, caBundle } = webhook.clientConfig;
      const clientConfig = {
        service: { ...service, path },
        caBundle: planned ? encodeBundle(planned) : caBundle,
      };
      return { ...webhook, clientConfig };
    });
    await this.#object.write(() => ({ webhooks }), "updated the webhook's configuration");
    return this.#object.failure;
  }
}
