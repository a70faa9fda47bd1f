// `hashiCorpVault`: key-value secrets of both versions, leased secrets, and certificates.
import type { Grant } from "../../../scalers/kit/token-cache.js";
import type { VaultSpec } from "../../resources/secret-stores.js";
import { isRecord } from "../../sources/manifest-values.js";
import { CHECK_AGAIN_MS, type Provider, type SecretContent, type StoreCall } from "../provider.js";
import { keysIn } from "./content.js";
import { askVault, type VaultLogin, vaultLogin, vaultTokens } from "./vault-login.js";

type Entry = VaultSpec["secrets"][number];

interface Request {
  path: string;
  /** The answer's own `data` is a key like any other, and not the nesting of a version 2 engine. */
  isFlat: boolean;
  /** Asks for a certificate. */
  body?: object;
}

// A clock that runs ahead of Vault's must not make each new secret look expired.
const SHORTEST_LIFE_MS = 5_000;

/** Vault has the same fields, spelled as in `common_name`. */
function certificateRequest(pki: Entry["pkiData"] = {}): object {
  const fields = Object.entries(pki).filter(([, value]) => value);
  return Object.fromEntries(
    fields.map(([name, value]) => [name.replace(/[A-Z]/, "_$&").toLowerCase(), value]),
  );
}

async function read(
  login: VaultLogin,
  { path, isFlat, body }: Request,
  call: StoreCall,
): Promise<Grant<SecretContent>> {
  const tokens = vaultTokens(login, call);
  // A lease ends with the token that took it, so a token that is due is renewed first.
  if (tokens.current && call.now() >= tokens.renewAt) await tokens.renew().catch(() => {});
  const token = await tokens.get();
  const tokenLifeMs = tokens.expiresAt - call.now();
  // Only a read extends a given token, so the next must come in time for that too.
  const tokenDueInMs = login.proof.method === "token" ? tokens.renewAt - call.now() : Infinity;

  const remedy = "check the path and the policy; in a version 2 engine the path has /data/ after the mount";
  // The token may have been revoked, or lost with Vault's storage.
  const onForbidden = (): void => tokens.discard();
  const answer = await askVault(login, { path, token, body, remedy, onForbidden }, call);
  const data = answer.data ?? {};
  const keys = keysIn(!isFlat && isRecord(data.data) ? data.data : data);
  if (!body && !answer.lease_id)
    return { value: { keys }, renewInMs: Math.min(CHECK_AGAIN_MS, tokenDueInMs) };

  const lifeMs = body
    ? Number(data.expiration) * 1000 - Date.now()
    : Math.min((answer.lease_duration ?? 0) * 1000, tokenLifeMs);
  const expiresInMs = Math.max(lifeMs || 0, SHORTEST_LIFE_MS);
  return {
    value: { keys, issued: true },
    expiresInMs,
    renewInMs: Math.min((expiresInMs * 2) / 3, tokenDueInMs),
  };
}

export const vault: Provider<"hashiCorpVault"> = (spec, context) => {
  const login = vaultLogin(spec, context);
  return spec.secrets.map(({ parameter, key, path, type, pkiData }) => {
    // Entries that differ only in their key share a read, or a certificate would not fit its private key.
    const request: Request = {
      path: path.split("/").filter(Boolean).join("/"),
      isFlat: type === "secret",
      body: type === "pki" ? certificateRequest(pkiData) : undefined,
    };
    return {
      parameter,
      key,
      secret: {
        name: `the Vault secret ${request.path}`,
        id: ["vault", login, request],
        read: (call) => read(login, request, call),
      },
    };
  });
};
