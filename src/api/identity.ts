import { hash } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { ProxyTrust } from "./trust.js";

const ANONYMOUS_USER = "system:anonymous";
const AUTHENTICATED = "system:authenticated";
const UNAUTHENTICATED = "system:unauthenticated";

/** As a TokenReview spells it. */
export interface UserInfo {
  username: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

export interface Identity {
  /** As a SubjectAccessReview spells it. */
  subject: { user: string; uid?: string; groups: string[]; extra?: Record<string, string[]> };
  /** A digest of the whole subject. */
  key: string;
}

export const digest = (text: string): string => hash("sha256", text, "base64");

export function identify({ username: user, uid, groups = [], extra }: UserInfo): Identity {
  const classed =
    user === ANONYMOUS_USER || groups.includes(AUTHENTICATED) || groups.includes(UNAUTHENTICATED);
  const subject = { user, uid, groups: classed ? groups : [...groups, AUTHENTICATED], extra };
  return { subject, key: digest(JSON.stringify(subject)) };
}

export const ANONYMOUS = identify({ username: ANONYMOUS_USER, groups: [UNAUTHENTICATED] });

function unescapeKey(key: string): string {
  try {
    return decodeURIComponent(key);
  } catch {
    // Kubernetes keeps a malformed key as it came.
    return key;
  }
}

/** Only for a request from the verified front proxy: anyone can send these headers. */
export function identityFromHeaders(request: IncomingMessage, proxy: ProxyTrust): Identity | undefined {
  // `headers` would join the lines with commas, which a group's name may itself contain.
  const headers = request.headersDistinct;
  // Node reads headers as Latin-1, and the proxy writes UTF-8.
  const linesOf = (name: string): string[] =>
    (headers[name] ?? []).map((line) => Buffer.from(line, "latin1").toString());
  const firstOf = (names: readonly string[]): string | undefined =>
    names.map((name) => linesOf(name)[0]).find(Boolean);

  const username = firstOf(proxy.userHeaders);
  if (!username) return undefined;
  const extra = new Map<string, string[]>();
  for (const prefix of proxy.extraPrefixes) {
    for (const name of Object.keys(headers).filter((header) => header.startsWith(prefix))) {
      const key = unescapeKey(name.slice(prefix.length));
      extra.set(key, [...(extra.get(key) ?? []), ...linesOf(name)]);
    }
  }
  return identify({
    username,
    uid: firstOf(proxy.uidHeaders),
    groups: proxy.groupHeaders.flatMap(linesOf).filter(Boolean),
    extra: Object.fromEntries(extra),
  });
}
