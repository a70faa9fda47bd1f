// What the names in a formula stand for.
import { didYouMean } from "../../../scalers/contract/spelling.js";
import { PREDICATE_NAMES } from "./predicates.js";
import { type Scope, type Term, term } from "./term.js";
import { formulaError, type Type, type Value } from "./values.js";

const valueOf = ({ triggers }: Scope, name: string): Value =>
  Object.hasOwn(triggers, name) ? (triggers[name] ?? null) : null;

export class Names {
  /** What the enclosing `let`s declare, innermost last. */
  readonly declared: { name: string; type: Type }[] = [];
  /** `$env`, the map of all triggers. */
  readonly env = term("map", [], (scope) => {
    scope.steps.take(this.triggers.length);
    return new Map(this.triggers.map((name) => [name, valueOf(scope, name)]));
  });

  constructor(
    private readonly formula: string,
    readonly triggers: readonly string[],
  ) {}

  resolve(name: string): Term {
    const type = PREDICATE_NAMES.includes(name)
      ? "any"
      : this.declared.findLast((it) => it.name === name)?.type;
    if (type) return { ...term(type, [], ({ locals }) => locals.get(name) ?? null), needs: [name] };
    return name === "$env" ? this.env : this.trigger(name);
  }

  trigger(name: string): Term {
    if (!this.triggers.includes(name)) throw formulaError(`unknown name "${name}"${this.#adviceFor(name)}`);
    return term("number", [], (scope) => valueOf(scope, name));
  }

  #adviceFor(name: string): string {
    const { formula, triggers } = this;
    const hyphenated = triggers.find((known) => known.startsWith(`${name}-`) && formula.includes(known));
    if (hyphenated) return `; "-" subtracts, so write $env["${hyphenated}"]`;
    if (triggers.length === 0) return "; give each trigger a name";
    return didYouMean(name, triggers) || `; the triggers are ${triggers.join(", ")}`;
  }
}
