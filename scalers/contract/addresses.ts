// Link-local addresses serve cloud credentials to whoever asks, so a definition may not point at them.
import { lookup } from "node:dns";
import { BlockList, isIP, type LookupFunction } from "node:net";
import { type MetricError, misconfigured } from "./errors.js";

const offLimits = new BlockList();
offLimits.addSubnet("169.254.0.0", 16, "ipv4");
offLimits.addSubnet("fe80::", 10, "ipv6");
// AWS serves instance metadata and pod identity over IPv6 from this range.
offLimits.addSubnet("fd00:ec2::", 64, "ipv6");

export function isLinkLocal(host: string): boolean {
  const bare = host.replace(/^\[|\]$/g, "").replace(/%.*/, "");
  // The URL parser turns decimal, octal and hex spellings into the address that a resolver would dial.
  const address = isIP(bare) || !URL.canParse(`http://${bare}`) ? bare : new URL(`http://${bare}`).hostname;
  const family = isIP(address);
  return family !== 0 && offLimits.check(address, family === 4 ? "ipv4" : "ipv6");
}

export function linkLocalRefusal(host: string): MetricError {
  return misconfigured(`${host} is a link-local address; the operator can permit it with --allow-link-local`);
}

export function refusingLinkLocal(resolve: LookupFunction = lookup): LookupFunction {
  return (host, options, callback) => {
    resolve(host, options, (error, found, family) => {
      if (error) return callback(error, found, family);
      const addresses = typeof found === "string" ? [found] : found.map(({ address }) => address);
      callback(addresses.some(isLinkLocal) ? linkLocalRefusal(host) : null, found, family);
    });
  };
}
