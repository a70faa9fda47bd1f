import { messageOf } from "../../scalers/contract/index.js";
import { API_SERVICE, SECRET } from "../resources/kinds.js";
import { EXTERNAL_API, METRICS_APIS } from "../resources/metrics-apis.js";
import { type Authority, type Certificate, readCertificate, type Serve } from "./certificate.js";
import { isDue, type Observed, planBundle, planServing } from "./plan.js";
import { type Installation, isOwnService, SharedObject } from "./shared-object.js";
import {
  type ApiService,
  authorityIn,
  decodeBundle,
  encodeBundle,
  type Secret,
  secretData,
  type StoredAuthority,
} from "./stored.js";

type WatchedApiService = SharedObject<ApiService, Certificate[]>;

/** Signs this replica's certificate with the CA that all replicas share, and keeps the caBundles right. */
export class GeneratedCertificates {
  // Begun at once, so that the library loads while the first lists are on their way.
  readonly #issuing = import("./issue.js");
  readonly #secret: SharedObject<Secret, StoredAuthority>;
  readonly #apiServices: WatchedApiService[];
  #serving: { certificate: Certificate; issuer: Authority } | undefined;

  constructor(
    private readonly options: Installation,
    private readonly serve: Serve,
    onChange: () => void,
  ) {
    const secret = { kind: SECRET, namespace: options.namespace, name: `${options.serviceName}-ca` };
    this.#secret = new SharedObject<Secret, StoredAuthority>(options, secret, authorityIn, onChange);
    const bundleOf = ({ spec }: ApiService): Certificate[] | undefined =>
      isOwnService(options, spec.service) ? decodeBundle(spec.caBundle) : undefined;
    this.#apiServices = METRICS_APIS.map(({ apiService: name }) => {
      const without = name === EXTERNAL_API.apiService ? undefined : `the caBundle of ${name} is not kept`;
      return new SharedObject(options, { kind: API_SERVICE, name, without }, bundleOf, onChange);
    });
  }

  /** Does whatever is due, and resolves with what is wrong, if anything. Never rejects. */
  async refresh(): Promise<string | undefined> {
    await this.#keepAuthority();
    for (const apiService of this.#apiServices) await this.#keepBundle(apiService);
    const secret = `Secret ${this.options.namespace}/${this.#secret.target.name}`;
    try {
      await this.#keepServing();
    } catch (error) {
      return `cannot make a certificate from ${secret}: ${messageOf(error)}; delete it to get a new CA`;
    }
    if (this.#stored.unreadable)
      return `${secret} holds no usable CA in tls.crt and tls.key (${this.#stored.unreadable}); delete it to get a new one`;
    const { problem } = this.#secret.watch;
    return problem?.kind === "forbidden"
      ? problem.message
      : (this.#secret.failure ?? this.#apiServices.find(({ failure }) => failure)?.failure);
  }

  /** The CA and the certificate in use. */
  get observed(): Omit<Observed, "bundle"> | undefined {
    const { authority } = this.#stored;
    return authority && { now: this.options.cluster.client.now(), authority, serving: this.#serving };
  }

  get #stored(): StoredAuthority {
    return this.#secret.seen?.content ?? {};
  }

  async #keepAuthority(): Promise<void> {
    const { authority, unreadable } = this.#stored;
    const now = this.options.cluster.client.now();
    if (unreadable || (authority && !isDue(authority, now))) return;
    const { name } = this.#secret.target;
    await this.#secret.write(
      async () => ({ data: secretData(await (await this.#issuing).createAuthority(now)) }),
      "stored a new CA",
      { metadata: { name, labels: { "app.kubernetes.io/name": "plimsoll" } }, type: "kubernetes.io/tls" },
    );
  }

  async #keepBundle(apiService: WatchedApiService): Promise<void> {
    const certificates = this.observed && planBundle({ ...this.observed, bundle: apiService.seen });
    if (!certificates) return;
    // The API server refuses a caBundle beside insecureSkipTLSVerify, which an earlier provider may have set.
    const spec = { caBundle: encodeBundle(certificates), insecureSkipTLSVerify: null };
    await apiService.write(() => ({ spec }), "updated the APIService's caBundle");
  }

  async #keepServing(): Promise<void> {
    const authority = this.#stored.authority ?? this.#serving?.issuer;
    const isKnown = ({ watch }: WatchedApiService): boolean =>
      watch.synced || watch.problem?.kind === "forbidden";
    if (!authority || !this.#apiServices.every(isKnown)) return;
    // A first certificate waits for one caBundle only. A move to a new CA waits until all of them have it.
    const [first, ...others] = this.#apiServices.flatMap(({ seen }) => seen ?? []);
    const now = this.options.cluster.client.now();
    const steps = [first, ...(this.#serving ? others : [])].map((bundle) =>
      planServing({ now, authority, serving: this.#serving, bundle }),
    );
    const step = steps.find((each) => each !== "adopt") ?? "adopt";
    if (step === "keep") return;

    const issuer = step === "renew" && this.#serving ? this.#serving.issuer : authority;
    const { serviceName, namespace } = this.options;
    const host = `${serviceName}.${namespace}.svc`;
    const hosts = [host, `${host}.cluster.local`, `${serviceName}.${namespace}`];
    const pair = await (await this.#issuing).createServingPair(issuer, hosts, now);
    this.serve(pair, issuer.notAfter);
    this.#serving = { certificate: readCertificate(pair.cert), issuer };
  }
}
