import { messageOf } from "../../scalers/contract/errors.js";

/** A flag or argument is wrong or missing. The command exits 2 for this, and 1 for any other failure. */
export class UsageError extends Error {}

/** For a parser that also reads text from elsewhere, when it is given a flag's value. */
export function asUsage<T>(parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new UsageError(messageOf(error), { cause: error });
  }
}
