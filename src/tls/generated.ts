import { messageOf } from "../../scalers/contract/index.js";
import { clusterTime } from "../kube/client.js";
import type { Cluster } from "../kube/cluster.js";
import { API_SERVICE, API_SERVICE_NAME, SECRET } from "../resources/kinds.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { type Authority, type Certificate, readBundle, readCertificate } from "./certificate.js";
import { isDue, type Observed, planBundle, planServing } from "./plan.js";
import { SharedObject } from "./shared-object.js";
import type { CertificateSource, Serve } from "./source.js";
import {
  type ApiService,
  authorityIn,
  bundleOf,
  bundleSpec,
  type Secret,
  secretData,
  type StoredAuthority,
} from "./stored.js";

interface Options {
  cluster: Cluster;
  telemetry: Telemetry;
  namespace: string;
  serviceName: string;
}

/** Signs this replica's certificate with the CA that all replicas share, and keeps the caBundle right. */
export class GeneratedCertificates implements CertificateSource {
  // Begun at once, so that the library loads while the first lists are on their way.
  readonly #issuing = import("./issue.js");
  readonly #secretName: string;
  readonly #secret: SharedObject<Secret>;
  readonly #apiService: SharedObject<ApiService>;
  #stored: StoredAuthority = {};
  #bundle: { text: string; certificates: Certificate[]; since: number } | undefined;
  #serving: { certificate: Certificate; issuer: Authority } | undefined;

  constructor(
    private readonly options: Options,
    private readonly serve: Serve,
    onChange: () => void,
  ) {
    const { cluster, telemetry, namespace, serviceName } = options;
    const { clock } = telemetry;
    this.#secretName = `${serviceName}-ca`;
    this.#secret = new SharedObject(
      cluster,
      clock,
      { kind: SECRET, namespace, name: this.#secretName },
      (secret) => {
        this.#stored = authorityIn(secret);
        onChange();
      },
    );
    this.#apiService = new SharedObject(
      cluster,
      clock,
      { kind: API_SERVICE, name: API_SERVICE_NAME },
      (object) => {
        const text = bundleOf(object, namespace, serviceName);
        if (text === undefined) this.#bundle = undefined;
        else if (text !== this.#bundle?.text)
          this.#bundle = { text, certificates: readBundle(text), since: clock.monotonic() };
        onChange();
      },
    );
  }

  async refresh(): Promise<string | undefined> {
    await this.#keepAuthority();
    await this.#keepBundle();
    const secret = `Secret ${this.options.namespace}/${this.#secretName}`;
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
      : (this.#secret.failure ?? this.#apiService.failure);
  }

  get generated(): Observed | undefined {
    const { authority } = this.#stored;
    return authority && this.#observe(authority);
  }

  async #keepAuthority(): Promise<void> {
    const { authority, unreadable } = this.#stored;
    if (unreadable || (authority && !isDue(authority, this.#now()))) return;
    const written = await this.#secret.write(
      async () => ({ data: secretData(await (await this.#issuing).createAuthority(this.#now())) }),
      {
        metadata: { name: this.#secretName, labels: { "app.kubernetes.io/name": "plimsoll" } },
        type: "kubernetes.io/tls",
      },
    );
    if (written) this.options.telemetry.log.info({ secret: this.#secretName }, "stored a new CA");
  }

  async #keepBundle(): Promise<void> {
    const { authority } = this.#stored;
    const certificates = authority && planBundle(this.#observe(authority));
    if (certificates && (await this.#apiService.write(() => ({ spec: bundleSpec(certificates) }))))
      this.options.telemetry.log.info(
        { authorities: certificates.length },
        "updated the APIService's caBundle",
      );
  }

  async #keepServing(): Promise<void> {
    const authority = this.#stored.authority ?? this.#serving?.issuer;
    const { synced, problem } = this.#apiService.watch;
    if (!authority || !(synced || problem?.kind === "forbidden")) return;
    const step = planServing(this.#observe(authority));
    if (step === "keep") return;

    const issuer = step === "renew" && this.#serving ? this.#serving.issuer : authority;
    const { serviceName, namespace } = this.options;
    const host = `${serviceName}.${namespace}.svc`;
    const hosts = [host, `${host}.cluster.local`, `${serviceName}.${namespace}`];
    const pair = await (await this.#issuing).createServingPair(issuer, hosts, this.#now());
    this.serve(pair, issuer.notAfter);
    this.#serving = { certificate: readCertificate(pair.cert), issuer };
  }

  #observe(authority: Authority): Observed {
    const bundle = this.#bundle && {
      certificates: this.#bundle.certificates,
      unchangedForMs: this.options.telemetry.clock.monotonic() - this.#bundle.since,
    };
    return { now: this.#now(), authority, serving: this.#serving, bundle };
  }

  /** The API server's time, since it is the one that checks the dates. */
  #now(): number {
    return clusterTime(this.options.cluster.client, this.options.telemetry.clock);
  }
}
