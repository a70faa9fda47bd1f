// Checks a call's arguments, and binds them to the function that it names.
import { didYouMean } from "../../../scalers/contract/spelling.js";
import { type Builtin, type Call, PLAIN_FUNCTIONS } from "./functions.js";
import { PREDICATE_FUNCTIONS, PREDICATE_NAMES } from "./predicates.js";
import { binding, type Term, term } from "./term.js";
import { finite, formulaError, isList, isMap, requireType, type Value } from "./values.js";

const sizeOf = (value: Value): number => (isList(value) ? value.length : isMap(value) ? value.size : 0);

function functionFor(name: string, terms: readonly Term[]): Builtin {
  // sum() is of both sorts. Without a `#`, its second argument is one more number to add.
  const hasElement = terms.length === 2 && terms[1]?.needs.some((each) => PREDICATE_NAMES.includes(each));
  const found =
    (hasElement && PREDICATE_FUNCTIONS.get(name)) ||
    PLAIN_FUNCTIONS.get(name) ||
    PREDICATE_FUNCTIONS.get(name);
  if (found) return found;
  const hint = didYouMean(name, [...PLAIN_FUNCTIONS.keys(), ...PREDICATE_FUNCTIONS.keys()]);
  throw formulaError(`unknown function "${name}"${hint || "; there are none for text or dates"}`);
}

export function call(name: string, terms: readonly Term[]): Term {
  const user = `${name}()`;
  const {
    takes,
    least = takes.length,
    most = takes.length,
    usage,
    gives,
    ...called
  } = functionFor(name, terms);
  if (terms.length < least || terms.length > most) throw formulaError(`${user} takes ${usage}`);
  terms.forEach(({ type }, position) => requireType(takes[position] ?? "any", type, user));
  const body = called.hasPredicate && terms[1] && binding(PREDICATE_NAMES, terms[1]);
  const plain = body ? terms.toSpliced(1, 1) : terms;
  return term(gives, body ? [...plain, body] : plain, (scope) => {
    const values = plain.map(({ evaluate }) => evaluate(scope)) as [Value, ...Value[]];
    for (const read of body ? [values[0]] : values) scope.steps.take(sizeOf(read));
    const predicate: Call["predicate"] = (element, index, accumulated = null) =>
      body ? body.run(scope, [element, index, accumulated]) : element;
    const result = called.compute(values, { user, steps: scope.steps, predicate });
    return typeof result === "number" ? finite(result, user) : result;
  });
}
