// A trigger's parameters, of which some may be out of sight. The problems' paths start at the trigger.
import type { Scaler, Source, TriggerFacts } from "../../scalers/contract/index.js";
import {
  ENV_SUFFIX,
  type ParameterSources,
  type ParsedParameters,
  parseParameters,
  sourcesOf,
  spellingsOf,
  textAt,
} from "../../scalers/contract/parameters.js";
import { type FieldPath, type Problem, problem } from "../../scalers/contract/problem.js";
import { didYouMean } from "../../scalers/contract/spelling.js";
import { withoutSecrets } from "../base/secrets.js";
import type { TriggerSpec } from "../resources/trigger.js";
import type { Supplies } from "./supplies.js";

export class Parameters {
  readonly sources: ParameterSources;
  readonly parsed: ParsedParameters;

  constructor(
    readonly scaler: Scaler,
    readonly spec: TriggerSpec,
    readonly supplies: Supplies,
    series: ParameterSources["series"],
  ) {
    const { authentication, env = {} } = supplies;
    this.sources = { series, metadata: spec.metadata, auth: authentication?.auth ?? {}, env };
    this.parsed = parseParameters(scaler, this.sources);
  }

  get isComplete(): boolean {
    return this.supplies.authentication !== undefined && this.supplies.env !== undefined;
  }

  /** The parameter that a metadata key stands for. */
  nameAt([, key]: FieldPath): string | undefined {
    return Object.keys(this.scaler.parameters).find(
      (name) =>
        this.spellings(name).includes(String(key)) || this.spellings(name, "env").includes(String(key)),
    );
  }

  /** The keys under which a source may hold a parameter. Without a source, its name and aliases. */
  spellings(name: string, source?: Source): string[] {
    const parameter = this.scaler.parameters[name];
    if (!parameter || (source && !sourcesOf(parameter).includes(source))) return [];
    return spellingsOf(name, parameter).map((key) => (source === "env" ? key + ENV_SUFFIX : key));
  }

  #namesVariable(name: string): boolean {
    return this.spellings(name, "env").some((key) => textAt(this.spec.metadata, key));
  }

  /** Whether an edit of some other object could set it. */
  mayComeFromOutside(name: string): boolean {
    const { authenticationRef } = this.spec;
    return (
      this.#namesVariable(name) ||
      (authenticationRef !== undefined && this.spellings(name, "auth").length > 0)
    );
  }

  /** Whether a source that cannot be seen may set it. */
  isHidden(name: string): boolean {
    const { authentication, env, declared } = this.supplies;
    const isDeclared = (key: string): boolean => declared?.parameters.includes(key) ?? true;
    return (
      (!authentication && this.spellings(name, "auth").some(isDeclared)) ||
      (!env && this.#namesVariable(name))
    );
  }

  /** Tells a fault of the manifest from a fault in what it refers to. */
  attribute(found: Problem): Problem {
    if (found.code !== "invalid") return found;
    const named = [found.path, ...(found.related ?? [])].flatMap((path) => this.nameAt(path) ?? []);
    // A scaler that names no parameter may mean any of them.
    const suspects = found.path.length > 1 ? named : Object.keys(this.scaler.parameters);
    const isOutside = (name: string): boolean =>
      this.parsed.given[name]?.source !== "metadata" && this.mayComeFromOutside(name);
    return suspects.some(isOutside) ? { ...found, code: "reference" } : found;
  }

  /** Leaves out what a hidden value may put right. */
  certain(problems: readonly Problem[]): Problem[] {
    return problems.filter(({ path }) => {
      const name = this.nameAt(path);
      if (name === undefined || !this.isHidden(name)) return true;
      const parameter = this.scaler.parameters[name];
      return this.parsed.given[name]?.source === (parameter && sourcesOf(parameter)[0]);
    });
  }

  get facts(): TriggerFacts {
    const { declared } = this.supplies;
    return {
      values: this.parsed.values,
      metadata: this.spec.metadata,
      has: (name) =>
        Object.hasOwn(this.parsed.given, name) || (declared !== undefined && this.isHidden(name)),
      podIdentity: declared?.podIdentity,
    };
  }

  get secrets(): string[] {
    const { secrets } = this.parsed;
    return this.scaler.passesMetadataOn ? [...secrets, ...Object.values(this.sources.env)] : secrets;
  }

  /**
   * A scaler's message may quote a value from a Secret, or a part of one such as an address's host. A plain
   * word is left unless it is a whole secret: `tls: enable` gives nothing away, and the message needs it.
   */
  blank(found: Problem): Problem {
    const parts = Object.values(this.parsed.given)
      .filter(({ source }) => source !== "metadata")
      .flatMap(({ text }) => [text, ...text.split(/[^\w.-]+/)])
      .filter((part) => /[^a-z]/i.test(part));
    const blanked = (text: string): string => withoutSecrets(text, [...this.secrets, ...parts]);
    return { ...found, message: blanked(found.message), remedy: found.remedy && blanked(found.remedy) };
  }

  /** A credential that goes unused is never passed over in silence. */
  unreadAuthentication(): Problem[] {
    const { scaler, supplies } = this;
    const read = Object.keys(scaler.parameters).flatMap((name) => this.spellings(name, "auth"));
    return [...new Set(supplies.declared?.parameters)]
      .filter((key) => !read.includes(key) && !Object.hasOwn(scaler.unsupported ?? {}, key))
      .map((key) => {
        const hint =
          this.spellings(key, "metadata").length > 0
            ? `; it belongs in metadata.${key}`
            : didYouMean(key, read);
        const message = `authenticationRef supplies "${key}", which ${scaler.type} does not read${hint}`;
        return problem("ignored", ["authenticationRef"], message, { cause: "unknown" });
      });
  }
}
