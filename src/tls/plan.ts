// A CA is replaced in three steps, so that no query fails: the new one joins the old in the APIService's
// caBundle, then the replicas move to it, and much later the old one leaves. No step needs a leader.
import type { Certificate } from "./certificate.js";

/** How long every kube-apiserver is given to notice a new caBundle. */
export const SETTLE_MS = 5_000;
/** How long every replica is given to move to a new CA. */
export const OVERLAP_MS = 3_600_000;
const MOST_FORMER_AUTHORITIES = 4;

export interface Observed {
  now: number;
  /** The CA in the Secret. */
  authority: Certificate;
  /** This replica's certificate. */
  serving?: { certificate: Certificate; issuer: Certificate };
  /** Absent unless the APIService points at this Service. */
  bundle?: { content: readonly Certificate[]; unchangedForMs: number };
}

const includes = (certificates: readonly Certificate[], { cert }: Certificate): boolean =>
  certificates.some((other) => other.cert === cert);

/** In the last third of its life. */
export const isDue = ({ notBefore, notAfter }: Certificate, now: number): boolean =>
  notAfter - now < (notAfter - notBefore) / 3;

/** The caBundle to write, or `undefined` to leave it alone. */
export function planBundle({ now, authority, serving, bundle }: Observed): Certificate[] | undefined {
  if (!bundle) return undefined;
  const needed =
    serving && serving.issuer.cert !== authority.cert ? [authority, serving.issuer] : [authority];
  const former = bundle.content.filter((certificate) => !includes(needed, certificate));
  if (needed.every((certificate) => includes(bundle.content, certificate))) {
    // Counted from the last change, because a "former" CA may be one so new that this replica has not seen it.
    return former.length > 0 && bundle.unchangedForMs >= OVERLAP_MS ? needed : undefined;
  }
  return [...needed, ...former.filter(({ notAfter }) => notAfter > now).slice(0, MOST_FORMER_AUTHORITIES)];
}

/** `adopt` gets a certificate from the Secret's CA; `renew` gets one from the present issuer. */
export function planServing({ now, authority, serving, bundle }: Observed): "adopt" | "renew" | "keep" {
  const usable =
    authority.notBefore <= now &&
    now < authority.notAfter &&
    (!bundle || includes(bundle.content, authority));
  if (!serving) return usable ? "adopt" : "keep";
  const settled = !bundle || bundle.unchangedForMs >= SETTLE_MS || serving.issuer.notAfter <= now;
  if (serving.issuer.cert !== authority.cert && usable && settled) return "adopt";
  return isDue(serving.certificate, now) ? "renew" : "keep";
}
