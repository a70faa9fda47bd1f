// Looks up names as the system does in a pod, but without its threads. The system's lookup holds one of a
// few threads until DNS answers, so a few names with no answer would hold up every other namespace's names.
// Here each lookup has its own socket, and waits for no other.
import type { LookupAddress, LookupOptions } from "node:dns";
import { Resolver } from "node:dns/promises";
import { readFile } from "node:fs/promises";
import { isIP, type LookupFunction } from "node:net";
import type { DnsRecords } from "../../scalers/contract/index.js";
import {
  addressesInHosts,
  candidateNames,
  parseResolvConf,
  type ResolverSettings,
} from "./resolver-files.js";

export interface ResolverFiles {
  resolvConf: string;
  hosts?: string;
}

/** Some servers ignore queries for one family, so the other's answer waits no longer than this (RFC 8305). */
const SECOND_FAMILY_MS = 50;
/** The server did answer, so the next search domain is worth a try. */
const ANSWERED = ["ENOTFOUND", "ENODATA", "EBADNAME", "ESERVFAIL", "EREFUSED"];
const NO_SUCH_NAME = ANSWERED.slice(0, 3);

// As with the system's lookup, a missing file is an empty one.
const textOf = (path: string): Promise<string> => readFile(path, "utf8").catch(() => "");

function familiesOf({ family }: LookupOptions): number[] {
  if (family === 4 || family === "IPv4") return [4];
  return family === 6 || family === "IPv6" ? [6] : [4, 6];
}

/** With the codes of Node's own lookup, which libraries know. */
function lookupError(hostname: string, codes: readonly string[]): Error {
  const [code, cause] = codes.every((each) => NO_SUCH_NAME.includes(each))
    ? ["ENOTFOUND", "DNS does not know the name"]
    : ["EAI_AGAIN", "DNS gave no answer for the name"];
  return Object.assign(new Error(`${cause} ${hostname} (${code})`), { code, hostname });
}

/** Adds the code of each query that failed to `failures`. */
async function ask(
  resolver: Resolver,
  name: string,
  families: number[],
  failures: string[],
): Promise<string[]> {
  let timer: NodeJS.Timeout | undefined;
  const answers = await Promise.all(
    families.map(async (family) => {
      try {
        const found = await (family === 4 ? resolver.resolve4(name) : resolver.resolve6(name));
        if (found.length > 0) timer ??= setTimeout(() => resolver.cancel(), SECOND_FAMILY_MS);
        return found;
      } catch (error) {
        failures.push((error as NodeJS.ErrnoException).code ?? "");
        return [];
      }
    }),
  );
  clearTimeout(timer);
  return answers.flat();
}

function resolverWith({ timeoutSeconds, attempts, nameservers }: ResolverSettings): Resolver {
  const resolver = new Resolver({ timeout: timeoutSeconds * 1000, tries: attempts });
  resolver.setServers(nameservers);
  return resolver;
}

async function addressesOf(host: string, families: number[], files: ResolverFiles): Promise<string[]> {
  if (isIP(host)) return [host];
  const hosts = addressesInHosts(await textOf(files.hosts ?? "/etc/hosts"), host);
  const listed = families.flatMap((family) => hosts.filter((address) => isIP(address) === family));
  if (listed.length > 0) return listed;

  const settings = parseResolvConf(await textOf(files.resolvConf));
  const resolver = resolverWith(settings);
  const failures: string[] = [];
  for (const name of candidateNames(host, settings)) {
    const found = await ask(resolver, name, families, failures);
    if (found.length > 0) return found;
    // Going on after silence could turn a Service's short name into a stranger's host.
    if (!failures.every((code) => ANSWERED.includes(code))) break;
  }
  throw lookupError(host, failures);
}

/** Both files are read for each lookup, so a change applies at once. IPv4 addresses come first. */
export function resolverLookup(files: ResolverFiles): LookupFunction {
  return (host, options, answer) => {
    addressesOf(host, familiesOf(options), files).then(
      (addresses) => {
        const found = addresses.map((address) => ({ address, family: isIP(address) }));
        const { address, family } = found[0] as LookupAddress;
        if (options.all) answer(null, found);
        else answer(null, address, family);
      },
      (error: Error) => answer(error, []),
    );
  };
}

/** Without a file, they come from the system's name servers. */
export function resolverRecords(resolvConf: string | undefined): DnsRecords {
  const resolver = async (): Promise<Resolver> =>
    resolvConf === undefined ? new Resolver() : resolverWith(parseResolvConf(await textOf(resolvConf)));
  return {
    resolveSrv: async (name) => (await resolver()).resolveSrv(name),
    resolveTxt: async (name) => (await resolver()).resolveTxt(name),
  };
}
