// Flags in Kubernetes' style, each with a PLIMSOLL_* variable.
import { Command, InvalidArgumentError, Option, type ParseOptionsResult } from "commander";
import { httpUrl, parseDuration, parseFlag, splitList } from "../../scalers/contract/values.js";
import { parseQuantity } from "../../scalers/kit/quantity.js";
import { parseInstant } from "../base/instant.js";
import { asUsage, UsageError } from "../base/usage-error.js";
import { parseSelector } from "../resources/selector.js";

/** Commander would take the name in `--tune worker` for the switch's value. */
class WithSwitches extends Command {
  override parseOptions(args: string[]): ParseOptionsResult {
    const isBareSwitch = (arg: string, next = ""): boolean =>
      this.options.some(({ long, optional }) => optional && long === arg) && parseFlag(next) === undefined;
    return super.parseOptions(args.map((arg, at) => (isBareSwitch(arg, args[at + 1]) ? `${arg}=true` : arg)));
  }
}

export const commandWith = (name: string, description: string, flags: readonly Option[]): Command =>
  flags.reduce<Command>(
    (command, each) => command.addOption(each),
    new WithSwitches(name).description(description),
  );

/** Under a heading of their own in `--help`. */
export const group = (heading: string, flags: Option[]): Option[] =>
  flags.map((each) => each.helpGroup(heading));

export function flag(spelling: string, description: string): Option {
  const option = new Option(spelling, description);
  const variable = `PLIMSOLL_${option.name().toUpperCase().replaceAll("-", "_")}`;
  const value = process.env[variable];
  // Templates leave variables empty, and the kubelet sets PLIMSOLL_PORT=tcp://… for the Service of that name.
  if (value === "" || value?.startsWith("tcp://")) delete process.env[variable];
  return option.env(variable);
}

export function refusing<T>(expected: string, parse: (text: string) => T | undefined): (text: string) => T {
  return (text) => {
    const value = parse(text.trim());
    if (value === undefined) throw new InvalidArgumentError(`It must be ${expected}.`);
    return value;
  };
}

/** `--name`, `--name=true` or `--name=false`. */
export function switchFlag(name: string, description: string): Option {
  const option = flag(`${name} [true|false]`, description)
    .preset("true")
    .argParser(refusing("true or false", parseFlag));
  // Otherwise commander would take `--no-controllers` for the opposite of a `--controllers`.
  option.negate = false;
  return option;
}

/** A bare number is refused, since the user may not mean milliseconds. */
export const parseWithUnit = (text: string): number | undefined =>
  /^0$|[a-z]$/.test(text) ? parseDuration(text) : undefined;

export function durationFlag(name: string, description: string, fallback?: string): Option {
  const parse = refusing("a duration with its unit, such as 5s", parseWithUnit);
  const option = flag(`${name} <duration>`, description).argParser(parse);
  return fallback === undefined ? option : option.default(parse(fallback), fallback);
}

export function bytesFlag(name: string, description: string): Option {
  const parse = refusing("a size of at least 1Mi, such as 128Mi", (text) => {
    const bytes = parseQuantity(text) ?? 0;
    return bytes >= 2 ** 20 ? bytes : undefined;
  });
  return flag(`${name} <size>`, description).argParser(parse);
}

export function countFlag(spelling: string, description: string, most = Number.MAX_SAFE_INTEGER): Option {
  const expected = most === Number.MAX_SAFE_INTEGER ? "a whole number" : `a whole number up to ${most}`;
  return flag(spelling, description).argParser(
    refusing(expected, (text) => (/^\d+$/.test(text) && Number(text) <= most ? Number(text) : undefined)),
  );
}

export const portFlag = (name: string, description: string): Option =>
  countFlag(`${name} <port>`, description, 65_535);

/** The refusal is not commander's, which would quote the URL with any password in it. */
export const urlFlag = (name: string, description: string): Option =>
  flag(`${name} <url>`, description).argParser((text) => {
    if (httpUrl().safeParse(text).success) return text;
    throw new UsageError(`${name} must be an http:// or https:// URL`);
  });

export const selectorFlag = (description: string): Option =>
  flag("-l, --selector <selector>", description).argParser((text) => {
    asUsage(() => parseSelector(text));
    return text;
  });

/** Repeated, or separated by commas. */
export function listFlag(spelling: string, description: string): Option {
  return flag(spelling, description).argParser((text, earlier: string[] = []) => [
    ...earlier,
    ...splitList(text),
  ]);
}

/** Repeated, and not split at commas, which a path may hold. */
export const pathsFlag = (spelling: string, description: string): Option =>
  flag(spelling, `${description}; may be repeated`).argParser((path, earlier: string[] = []) => [
    ...earlier,
    path,
  ]);

export const filenameFlag = (description: string): Option =>
  pathsFlag("-f, --filename <path>", `${description}: a file, a folder, or - for standard input`);

export const kubeconfigFlags = (): Option[] => [
  flag("--kubeconfig <file>", "credentials (default: what kubectl would use)"),
  flag("--context <name>", "the kubeconfig's context"),
];

export const kedaNamespaceFlag = (): Option =>
  listFlag("--keda-namespace <names>", "where, as in keda, KEDA's Lease counts without an access review");

/** With an offset, because the same command must mean the same on any machine. */
export function atFlag(description: string, name = "--at"): Option {
  const parse = refusing("a time with its offset, such as 2027-01-05T08:00:00Z", parseInstant);
  return flag(`${name} <time>`, `${description} (default: now)`).argParser(parse);
}

export const outputFlag = (): Option =>
  flag("-o, --output <format>", "the output format").choices(["text", "json"]).default("text");

const HOURS: Record<string, number> = { d: 24, w: 168 };

/** A duration that may be in days or weeks. */
export const parseSince = refusing("a duration with its unit, such as 12h or 7d", (text) =>
  parseWithUnit(
    text.replace(
      /(\d+(?:\.\d+)?)([dw])/g,
      (_, count: string, unit: string) => `${Number(count) * (HOURS[unit] ?? 0)}h`,
    ),
  ),
);
