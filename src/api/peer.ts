// What a connection's client certificate proves. `socket.authorized` cannot say which CA signed it, and
// does not follow a rotation, so chains are checked here against each bundle.
import { X509Certificate } from "node:crypto";
import type { DetailedPeerCertificate, TLSSocket } from "node:tls";
import { digest, type Identity, identify } from "./identity.js";
import type { ProxyTrust, Trust } from "./trust.js";

const MAX_CHAIN_LENGTH = 8;
const CLIENT_USAGES = ["1.3.6.1.5.5.7.3.2", "2.5.29.37.0"];

export interface Standing {
  /** Set when the peer is the front proxy, whose headers then name the caller. */
  proxy?: ProxyTrust;
  /** Set when the certificate itself names a user. */
  identity?: Identity;
}

const validityOf = ({ validFrom, validTo }: X509Certificate): [number, number] => [
  Date.parse(validFrom),
  Date.parse(validTo),
];

function isUsable(certificate: X509Certificate, now: number): boolean {
  const [from, to] = validityOf(certificate);
  // Despite its name this is the extended key usage. A certificate without one may do anything.
  const usages = certificate.keyUsage as string[] | undefined;
  return from <= now && now < to && (usages?.some((usage) => CLIENT_USAGES.includes(usage)) ?? true);
}

const signed = (issuer: X509Certificate, certificate: X509Certificate): boolean =>
  issuer.ca && certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey);

/** `chain` begins with the leaf. */
function leadsTo(chain: X509Certificate[], authorities: readonly X509Certificate[], now: number): boolean {
  const [certificate, ...rest] = chain;
  if (!certificate || !isUsable(certificate, now)) return false;
  if (authorities.some((authority) => isUsable(authority, now) && signed(authority, certificate)))
    return true;
  return rest[0] !== undefined && signed(rest[0], certificate) && leadsTo(rest, authorities, now);
}

export class Peer {
  readonly #chain: X509Certificate[] = [];
  readonly #commonName: string;
  readonly #organizations: string[];
  #memo: { trust: Trust; until: number; standing: Standing } | undefined;
  #token: { text: string; digest: string } | undefined;

  constructor(socket: TLSSocket) {
    // Empty without a certificate, and null once the socket has closed.
    const leaf = socket.getPeerCertificate(true) as Partial<DetailedPeerCertificate> | null;
    let link = leaf ?? undefined;
    while (link?.raw && this.#chain.length < MAX_CHAIN_LENGTH) {
      this.#chain.push(new X509Certificate(link.raw));
      link = link.issuerCertificate === link ? undefined : link.issuerCertificate;
    }
    // An attribute that repeats is an array. Of several common names, Kubernetes takes the last.
    this.#commonName = [leaf?.subject?.CN ?? []].flat().at(-1) ?? "";
    this.#organizations = [leaf?.subject?.O ?? []].flat();
  }

  get hasCertificate(): boolean {
    return this.#chain.length > 0;
  }

  /** Signatures are checked again only when the trust changes, or some certificate's dates begin or end. */
  standing(trust: Trust, now: number): Standing {
    if (this.#memo?.trust !== trust || now >= this.#memo.until) {
      const involved = [this.#chain, trust.proxy?.authorities ?? [], trust.clientAuthorities ?? []].flat();
      const until = Math.min(...involved.flatMap(validityOf).filter((time) => time > now));
      this.#memo = { trust, until, standing: this.#judge(trust, now) };
    }
    return this.#memo.standing;
  }

  #judge({ proxy, clientAuthorities = [] }: Trust, now: number): Standing {
    const username = this.#commonName;
    const isProxy =
      proxy !== undefined &&
      (proxy.allowedNames.length === 0 || proxy.allowedNames.includes(username)) &&
      leadsTo(this.#chain, proxy.authorities, now);
    const isUser = username !== "" && leadsTo(this.#chain, clientAuthorities, now);
    return {
      proxy: isProxy ? proxy : undefined,
      identity: isUser ? identify({ username, groups: this.#organizations }) : undefined,
    };
  }

  /** A connection nearly always brings the same token again. */
  digestOf(token: string): string {
    if (this.#token?.text !== token) this.#token = { text: token, digest: digest(token) };
    return this.#token.digest;
  }
}
