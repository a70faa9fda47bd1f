// Sends the rules' queries to Prometheus through the cache, so that they share its deadlines, limits and prefetch.
import { LRUCache } from "lru-cache";
import { contextFor } from "../../scalers/contract/prepare.js";
import type { Prepared, Scaler } from "../../scalers/contract/index.js";
import { defineHttpScaler } from "../../scalers/kit/http/scaler.js";
import { bind, type Binding } from "../catalog/trigger.js";
import type { Readings } from "../readings/readings.js";
import { type NamesQuestion, readNames, readValues, type ValuesQuestion } from "./answers.js";
import type { Login } from "./login.js";

type Question = NamesQuestion | ValuesQuestion;

/** A list looks through Prometheus' whole index, and nobody waits for it once there is an earlier one. */
const LIST_TIMEOUTS = 5;
/** No object defines these queries, so the cache keeps those that were asked lately, up to about this size. */
const REMEMBERED = { maxSize: 16 * 2 ** 20, ttl: 600_000, updateAgeOnGet: true };
const BYTES_PER_QUERY = 2_048;

export class Prometheus {
  readonly #scaler: Scaler;
  readonly #prepared: Prepared<unknown, unknown>;
  readonly #asked = new LRUCache<string, true>(REMEMBERED);

  constructor(
    url: string,
    { headers, tls, signer }: Login,
    { keepAlso }: Pick<Readings, "keepAlso">,
    private readonly timeoutMs: number,
  ) {
    this.#scaler = defineHttpScaler({
      type: "prometheus-adapter",
      service: "Prometheus",
      parameters: {},
      prepare: () => ({
        server: { url, headers, tls },
        identity: true,
        query: undefined as unknown as Question,
      }),
      signer: () => signer,
      read: (api, question, context) =>
        "promql" in question
          ? readValues(api, question, context.account)
          : readNames(api, question, context.now()),
    });
    // The operator chose this address, so it is not held to the limits on tenants' addresses.
    const trigger = { namespace: "", owner: "", series: "many", metadata: {}, auth: {}, env: {} } as const;
    this.#prepared = this.#scaler.prepare({}, contextFor(trigger, { podIdentity: false, linkLocal: true }));
    keepAlso((key) => this.#asked.has(key));
  }

  /** `namespace` is the one whose share of the limits the read takes, and `owner` names it in the log. */
  bind(question: Question, namespace: string, owner: string): Binding {
    const isList = "selector" in question;
    const defaultTimeoutMs = this.timeoutMs * (isList ? LIST_TIMEOUTS : 1);
    const scope = { namespace, owner, series: "many", needsTarget: false, defaultTimeoutMs } as const;
    const binding = bind(this.#scaler, { ...this.#prepared, query: question }, { secrets: [] }, scope);
    const size = BYTES_PER_QUERY + (isList ? 0 : question.promql.length);
    if (!this.#asked.get(binding.key)) this.#asked.set(binding.key, true, { size });
    return { ...binding, allowsNoSeries: true };
  }
}
