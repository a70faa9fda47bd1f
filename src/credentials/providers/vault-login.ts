// Gets a Vault token, and decides whose credentials may be used for it.
import { readFile } from "node:fs/promises";
import { z } from "zod";
import { MetricError, misconfigured } from "../../../scalers/contract/index.js";
import { parseFlag } from "../../../scalers/contract/values.js";
import { statusError } from "../../../scalers/kit/http/answers.js";
import type { TlsSettings } from "../../../scalers/kit/net/tls.js";
import { jsonOrNothing, requestOnce } from "../../../scalers/kit/oauth.js";
import { type Grant, TokenCache } from "../../../scalers/kit/token-cache.js";
import type { VaultSpec } from "../../resources/secret-stores.js";
import { needsFlag, type ProviderContext, type StoreCall } from "../provider.js";
import { fileFolder, readInside } from "./file.js";

const POD_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token";

type Proof =
  /** Without a token it is the pod's `VAULT_TOKEN`. */
  | { method: "token"; token?: string }
  | { method: "account"; namespace: string; name: string }
  | { method: "file"; path: string; folder?: string };

/** Plain JSON. */
export interface VaultLogin {
  address: string;
  namespace?: string;
  mount?: string;
  role?: string;
  /** It may be shown the client certificate of Plimsoll's pod. */
  isTrusted: boolean;
  proof: Proof;
}

const normalized = (address: string): string | undefined =>
  URL.parse(address.trim())?.href.replace(/\/+$/, "");

const isListed = (address: string, { scope }: ProviderContext): boolean =>
  scope.vaultAddresses?.some((listed) => normalized(listed) === address) ?? false;

/** Whoever receives Plimsoll's own token can act as Plimsoll, and whoever names the role can read what it may. */
function requireOwnToken(address: string, context: ProviderContext): void {
  if (!isListed(address, context)) {
    throw needsFlag(
      `Plimsoll's own token may not be sent to ${address}`,
      `set credential.serviceAccountName, or the operator can permit it with --allow-vault-address=${address}`,
    );
  }
  if (!context.isClusterWide) context.requirePodIdentity();
}

export function vaultLogin(spec: VaultSpec, context: ProviderContext): VaultLogin {
  const { authentication, namespace, mount, role, credential } = spec;
  const address = normalized(spec.address) ?? "";
  context.requireHost(new URL(address).hostname);
  const isTrusted = isListed(address, context);
  const login = (proof: Proof): VaultLogin => ({ address, namespace, mount, role, isTrusted, proof });

  const [token, name] = [credential?.token?.trim(), credential?.serviceAccountName];
  if (authentication === "token" && token) return login({ method: "token", token });
  // As in KEDA, it is the definition's namespace even for a ClusterTriggerAuthentication.
  if (authentication === "kubernetes" && name)
    return login({ method: "account", namespace: context.scope.namespace, name });

  requireOwnToken(address, context);
  if (authentication === "token") return login({ method: "token" });
  const path = credential?.serviceAccount || POD_TOKEN;
  const folder = path === POD_TOKEN ? undefined : fileFolder(context, "credential.serviceAccount");
  return login({ method: "file", path, folder });
}

const answerShape = z.object({
  lease_id: z.string().nullish(),
  lease_duration: z.number().nullish(),
  data: z.record(z.string(), z.unknown()).nullish(),
  auth: z.object({ client_token: z.string(), lease_duration: z.number() }).nullish(),
  errors: z.array(z.unknown()).optional(),
});

export type VaultAnswer = z.output<typeof answerShape>;

interface VaultRequest {
  path: string;
  token?: string;
  /** Makes it a POST. */
  body?: object;
  /** What to do if Vault refuses. */
  remedy: string;
  onForbidden?: () => void;
}

async function fileIn(variable: string): Promise<string | undefined> {
  const path = process.env[variable];
  if (!path) return undefined;
  return readFile(path, "utf8").catch(() => {
    throw misconfigured(`${variable} of Plimsoll's pod names no file that can be read`);
  });
}

/** The variables that Vault's own client reads. The files are read each time, because they get renewed. */
async function podTls(isTrusted: boolean): Promise<TlsSettings> {
  const { VAULT_SKIP_VERIFY = "", VAULT_TLS_SERVER_NAME } = process.env;
  return {
    ca: await fileIn("VAULT_CACERT"),
    ...(isTrusted && { cert: await fileIn("VAULT_CLIENT_CERT"), key: await fileIn("VAULT_CLIENT_KEY") }),
    serverName: VAULT_TLS_SERVER_NAME,
    unsafeSsl: parseFlag(VAULT_SKIP_VERIFY),
  };
}

export async function askVault(
  { address, isTrusted, ...login }: VaultLogin,
  { path, token, body, remedy, onForbidden }: VaultRequest,
  { lookup, signal }: Pick<StoreCall, "lookup" | "signal">,
): Promise<VaultAnswer> {
  const segments = path.split("/").filter(Boolean).map(encodeURIComponent);
  const url = new URL(`${address}/v1/${segments.join("/")}`);
  const namespace = login.namespace || process.env.VAULT_NAMESPACE;
  const tls = await podTls(isTrusted);
  const headers = {
    "x-vault-request": "true",
    ...(token && { "x-vault-token": token }),
    ...(namespace && { "x-vault-namespace": namespace }),
  };
  const response = await requestOnce(url, {
    headers,
    body: body && JSON.stringify(body),
    tls,
    lookup,
    signal,
  });
  const { status } = response;
  const answer = answerShape.safeParse(jsonOrNothing(response.body)).data;
  if (answer && status === 200) return answer;
  // An ingress with no Vault behind it says 404 too, and 412 is from a replica that lags.
  if (!answer || status === 412)
    throw new MetricError("UNAVAILABLE", `${url.host} answered ${status}, and not as a working Vault does`);
  if (status === 403) onForbidden?.();
  throw statusError(url, status, status >= 500 || status === 429 ? "Vault may be sealed or busy" : remedy);
}

/** A lifetime of 0 is Vault's word for no end. */
const lasting = (value: string, seconds: unknown): Grant<string> =>
  typeof seconds === "number" && seconds > 0
    ? { value, expiresInMs: seconds * 1000 }
    : { value, renewInMs: Infinity };

/** A token that is never renewed runs out, however often it is used. */
async function extend(login: VaultLogin, token: string | undefined, call: StoreCall): Promise<Grant<string>> {
  if (!token) throw misconfigured("credential.token is not set, and Plimsoll's pod has no VAULT_TOKEN");
  const request = { token, remedy: "check the token, which needs Vault's default policy" };
  const { data } = await askVault(login, { ...request, path: "auth/token/lookup-self" }, call);
  if (!data?.renewable) return lasting(token, data?.ttl);
  const { auth } = await askVault(login, { ...request, path: "auth/token/renew-self", body: {} }, call);
  return lasting(token, auth?.lease_duration);
}

async function logIn(login: VaultLogin, call: StoreCall): Promise<Grant<string>> {
  const { proof, mount, role } = login;
  if (proof.method === "token") return extend(login, proof.token ?? process.env.VAULT_TOKEN, call);
  let jwt: string;
  if (proof.method === "account") jwt = (await call.serviceAccountToken(proof.namespace, proof.name)).value;
  else jwt = await (proof.folder ? readInside(proof.folder, proof.path) : readFile(POD_TOKEN, "utf8"));
  const remedy = "check mount, and that the role is bound to the ServiceAccount";
  const request = { path: `auth/${mount}/login`, body: { role, jwt: jwt.trim() }, remedy };
  const { auth } = await askVault(login, request, call);
  if (!auth) throw misconfigured(`the login gave no token; ${remedy}`);
  return lasting(auth.client_token, auth.lease_duration);
}

export const vaultTokens = (login: VaultLogin, call: StoreCall): TokenCache<string> =>
  call.shared(
    ["vault", login],
    () => new TokenCache("Vault", (signal) => logIn(login, { ...call, signal }), call.now),
  );
