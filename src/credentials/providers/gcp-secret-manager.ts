// `gcpSecretManager`.
import { z } from "zod";
import { type GcpIdentity, parseServiceAccountKey } from "../../../scalers/kit/gcp/identity.js";
import { CLOUD_PLATFORM_SCOPE, gcpProject, gcpTokens, googleApi } from "../../../scalers/kit/gcp/tokens.js";
import { TokenCache } from "../../../scalers/kit/token-cache.js";
import type { AuthenticationSpec } from "../../resources/trigger-authentication.js";
import type { Provider, ProviderContext, SecretContent, StoreCall } from "../provider.js";
import { secretValue } from "../stored-values.js";
import { getWithToken, WHOLE } from "./content.js";

const answerShape = z.object({ payload: z.object({ data: z.base64().default("") }) });

async function identityOf(
  { podIdentity, credentials }: NonNullable<AuthenticationSpec["gcpSecretManager"]>,
  context: ProviderContext,
): Promise<GcpIdentity> {
  if (podIdentity?.provider === "gcp" || !credentials) {
    context.requirePodIdentity();
    return {};
  }
  const json = await secretValue(context, credentials.clientSecret);
  const key = parseServiceAccountKey("gcpSecretManager.credentials.clientSecret", json);
  context.requireHost(new URL(key.tokenUrl).hostname);
  return { key };
}

async function read(
  identity: GcpIdentity,
  id: string,
  version: string,
  call: StoreCall,
): Promise<{ value: SecretContent }> {
  const { tokens, project } = call.shared(["gcp", identity], () => ({
    tokens: gcpTokens(identity, CLOUD_PLATFORM_SCOPE, call.lookup),
    project: new TokenCache("the metadata server", async (signal) => ({
      value: await gcpProject(identity, signal),
    })),
  }));
  const path = ["projects", await project.get(), "secrets", id, "versions", version].map(encodeURIComponent);
  const url = new URL(`${googleApi("secretmanager")}/v1/${path.join("/")}:access`);
  const { payload } = await getWithToken(url, tokens, answerShape, call);
  return { value: { keys: { [WHOLE]: Buffer.from(payload.data, "base64").toString() } } };
}

export const gcpSecretManager: Provider<"gcpSecretManager"> = async (spec, context) => {
  const identity = await identityOf(spec, context);
  return spec.secrets.map(({ parameter, id, version: given }) => {
    const version = given || "latest";
    return {
      parameter,
      key: WHOLE,
      secret: {
        name: `the Google secret ${id}`,
        id: ["gcp", identity, id, version],
        read: (call) => read(identity, id, version, call),
      },
    };
  });
};
