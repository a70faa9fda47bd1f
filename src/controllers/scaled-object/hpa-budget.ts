// Anyone may give an HPA a megabyte of metrics. Past this budget, the namespace that holds the most has its large
// HPAs kept without them, and a ScaledObject that needs one reads it at each poll.
import { ByteBudget, defaultBudgetBytes, type Holding } from "../../base/byte-budget.js";
import type { Hpa } from "../../resources/hpa.js";
import { keyOf } from "../../resources/object.js";

/** About eight metrics. A smaller HPA costs less than its metadata may, so it is not counted. */
const UNCOUNTED_BYTES = 2_048;
/** Parsed, a list of small objects takes a few times the size of its text. */
const SHARE_OF_BUDGET = 1 / 8;

export interface KeptHpa extends Hpa {
  /** It lacks its metrics and its behavior. */
  isPartial?: boolean;
}

function strip(hpa: KeptHpa): void {
  const { scaleTargetRef, minReplicas, maxReplicas } = hpa.spec;
  hpa.spec = { scaleTargetRef, minReplicas, maxReplicas };
  hpa.status = { ...hpa.status, currentMetrics: undefined };
  hpa.isPartial = true;
}

export class HpaBudget {
  readonly #budget: ByteBudget;
  readonly #holdings = new Map<string, Holding>();

  constructor(budgetForAnswers = defaultBudgetBytes()) {
    this.#budget = new ByteBudget(budgetForAnswers * SHARE_OF_BUDGET);
  }

  /** Counts it in place of its last version. It may be stripped, now or later. */
  hold(hpa: Hpa): KeptHpa {
    this.release(hpa);
    const bytes = JSON.stringify([hpa.spec, hpa.status?.currentMetrics]).length;
    if (bytes <= UNCOUNTED_BYTES) return hpa;
    const holding = { namespace: hpa.metadata.namespace ?? "", revoke: () => strip(hpa) };
    this.#holdings.set(keyOf(hpa), holding);
    try {
      this.#budget.charge(holding, bytes);
    } catch {
      strip(hpa);
    }
    return hpa;
  }

  release(hpa: Hpa): void {
    const holding = this.#holdings.get(keyOf(hpa));
    if (holding) this.#budget.release(holding);
    this.#holdings.delete(keyOf(hpa));
  }
}
