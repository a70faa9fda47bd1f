// The fields of a TriggerAuthentication that name a secret store or an OAuth client, as KEDA has them.
import { z } from "zod";
import type { FieldPath, Problem, ProblemDetails } from "../../scalers/contract/problem.js";
import { requiredText } from "./fields.js";
import { identityProblems, identityProvider, podIdentity } from "./pod-identity.js";
import { invalidSpec } from "./validation.js";

const optionalText = (): z.ZodOptional<z.ZodString> => z.string().optional();

const secretValue = z.object({
  valueFrom: z.object({ secretKeyRef: z.object({ name: requiredText(), key: requiredText() }) }),
});

const secrets = <Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodArray<z.ZodObject<{ parameter: z.ZodString } & Shape>> =>
  z.array(z.object({ parameter: requiredText(), ...shape })).min(1, "must name at least one secret");

const hashiCorpVault = z.object({
  address: requiredText(),
  // Required by a rule below, since the first release stored objects without it.
  authentication: z.enum(["token", "kubernetes"]).optional(),
  namespace: optionalText(),
  role: optionalText(),
  mount: optionalText(),
  credential: z
    .object({ token: optionalText(), serviceAccount: optionalText(), serviceAccountName: optionalText() })
    .optional(),
  secrets: secrets({
    path: requiredText(),
    key: requiredText(),
    type: z.enum(["", "secret", "secretV2", "pki"]).optional(),
    pkiData: z
      .object({
        commonName: optionalText(),
        altNames: optionalText(),
        ipSans: optionalText(),
        uriSans: optionalText(),
        otherSans: optionalText(),
        ttl: optionalText(),
        format: optionalText(),
      })
      .optional(),
  }),
});

const azureKeyVault = z.object({
  vaultUri: requiredText(),
  credentials: z.object({ clientId: z.string(), tenantId: z.string(), clientSecret: secretValue }).optional(),
  podIdentity: podIdentity.optional(),
  cloud: z
    .object({
      type: z.string(),
      keyVaultResourceURL: optionalText(),
      activeDirectoryEndpoint: optionalText(),
    })
    .optional(),
  secrets: secrets({ name: requiredText(), version: optionalText() }),
});

const gcpSecretManager = z.object({
  credentials: z.object({ clientSecret: secretValue }).optional(),
  podIdentity: podIdentity.optional(),
  secrets: secrets({ id: requiredText(), version: optionalText() }),
});

const awsSecretManager = z.object({
  region: optionalText(),
  credentials: z
    .object({ accessKey: secretValue, accessSecretKey: secretValue, accessToken: secretValue.optional() })
    .optional(),
  podIdentity: podIdentity.optional(),
  secrets: secrets({
    name: requiredText(),
    versionId: optionalText(),
    versionStage: optionalText(),
    secretKey: optionalText(),
  }),
});

const oauth2 = z.object({
  type: z.enum(["clientCredentials"]).optional(),
  clientId: requiredText(),
  clientSecret: secretValue.optional(),
  tokenUrl: requiredText(),
  scopes: z.array(z.string()).optional(),
  tokenUrlParams: z.record(z.string(), z.string()).optional(),
});

export const secretStores = z.object({
  hashiCorpVault: hashiCorpVault.optional().describe("Parameters from HashiCorp Vault."),
  azureKeyVault: azureKeyVault.optional().describe("Parameters from Azure Key Vault."),
  gcpSecretManager: gcpSecretManager.optional().describe("Parameters from Google's Secret Manager."),
  awsSecretManager: awsSecretManager.optional().describe("Parameters from AWS Secrets Manager."),
  oauth2: oauth2.optional().describe("An OAuth client, for the scalers that get a token with one."),
  filePath: optionalText().describe(
    "A JSON file of parameters in Plimsoll's pod. Only in a ClusterTriggerAuthentication.",
  ),
});

export type SecretValue = z.output<typeof secretValue>;
export type VaultSpec = z.output<typeof hashiCorpVault>;
type Stores = z.output<typeof secretStores>;

const MISSING = { cause: "missing" } as const;

const climbs = (path = ""): boolean => path.split("/").some((step) => step === "." || step === "..");

const isUrl = (text: string, protocol = /^https?:$/): boolean =>
  protocol.test(URL.parse(text)?.protocol ?? "");

function* vaultProblems(vault: VaultSpec): Iterable<Problem> {
  const { address, authentication, namespace = "" } = vault;
  const invalid = (path: FieldPath, predicate: string, details?: ProblemDetails): Problem =>
    invalidSpec(["hashiCorpVault", ...path], predicate, details);
  if (!isUrl(address) || /[?#@]/.test(address))
    yield invalid(["address"], "must be an http:// or https:// URL with no query or user");
  if (!authentication) yield invalid(["authentication"], "is required", MISSING);
  for (const field of ["role", "mount"] as const)
    if (authentication === "kubernetes" && !vault[field])
      yield invalid([field], "is required with authentication: kubernetes", MISSING);
  if (climbs(vault.mount)) yield invalid(["mount"], "must not hold . or .. as a step");
  if (climbs(namespace) || /[^ -~]/.test(namespace))
    yield invalid(["namespace"], "is not the name of a Vault namespace");
  for (const [index, { path, type }] of vault.secrets.entries()) {
    const at = ["secrets", index, "path"];
    if (climbs(path)) yield invalid(at, "must not hold . or .. as a step");
    // There Vault would hand out the token that Plimsoll logged in with. A header loses its outer spaces.
    if (/\/auth\/+token\//.test(`/${namespace.trim()}/${path}`))
      yield invalid(at, "must not be under auth/token");
    // A certificate is asked for with a write, which anywhere else could change something.
    if (type === "pki" && !/\/issue\/[^/]+\/?$/.test(path))
      yield invalid(at, "must end in /issue/ROLE with type: pki");
  }
}

/** Each with the `podIdentity` that it can use. */
export const CLOUD_STORES = [
  ["azureKeyVault", "azure-workload"],
  ["gcpSecretManager", "gcp"],
  ["awsSecretManager", "aws"],
] as const;

export function* storeProblems(stores: Stores, isClusterWide: boolean): Iterable<Problem> {
  const { hashiCorpVault, azureKeyVault, awsSecretManager, oauth2, filePath } = stores;
  if (hashiCorpVault) yield* vaultProblems(hashiCorpVault);
  for (const [field, wanted] of CLOUD_STORES) {
    const store = stores[field];
    const provider = identityProvider(store?.podIdentity);
    yield* identityProblems([field, "podIdentity"], store?.podIdentity);
    if (store && !provider && !store.credentials)
      yield invalidSpec([field], "needs credentials, or a podIdentity of its own", MISSING);
    if (provider && provider !== wanted)
      yield invalidSpec([field, "podIdentity", "provider"], `must be ${wanted}`);
  }
  if (azureKeyVault && !isUrl(azureKeyVault.vaultUri, /^https:$/))
    yield invalidSpec(["azureKeyVault", "vaultUri"], "must be an https:// URL");
  // It becomes part of a host name.
  if (!/^[a-z0-9-]{0,40}$/.test(awsSecretManager?.region ?? ""))
    yield invalidSpec(["awsSecretManager", "region"], "must be a region such as eu-west-1");
  if (oauth2 && !isUrl(oauth2.tokenUrl))
    yield invalidSpec(["oauth2", "tokenUrl"], "must be an http:// or https:// URL");
  if (filePath && !isClusterWide)
    yield invalidSpec(["filePath"], "works only in a ClusterTriggerAuthentication", { cause: "combination" });
  if (filePath?.startsWith("/") || filePath?.split("/").includes(".."))
    yield invalidSpec(["filePath"], "must be relative, without ..");
}
