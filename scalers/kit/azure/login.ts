// The login of a trigger that takes either the pod's identity or an application's secret.
import {
  type Declaration,
  httpUrl,
  missingParameter,
  text,
  type TriggerContext,
} from "../../contract/index.js";
import { type AzureCloud, azureCloudParameter, inCloud } from "./clouds.js";
import { azureApplication, type AzureIdentity, onlyAzureIdentityOf } from "./identity.js";

const from = ["auth", "metadata", "env"] as const;

export const azureLoginParameters = {
  tenantId: { schema: text().optional(), from, doc: "The tenant of the application that logs in." },
  clientId: { schema: text().optional(), from, doc: "That application." },
  clientSecret: { schema: text().optional(), from, secret: true, doc: "Its secret." },
  cloud: azureCloudParameter,
  // Not from metadata, or whoever may use a shared TriggerAuthentication could have its secret sent to them.
  activeDirectoryEndpoint: {
    schema: httpUrl().default(inCloud("AzurePublicCloud", "authority", {})),
    from: ["auth"],
    doc: "Where the application logs in when `cloud` is `Private`.",
  },
} as const satisfies Declaration;

interface Login extends Pick<AzureIdentity, "tenantId" | "clientId" | "clientSecret"> {
  cloud: AzureCloud;
  activeDirectoryEndpoint: string;
}

/** For `prepare`. `id` and `secret` are the scaler's names for those two parameters. */
export function azureLoginOf(
  { tenantId, clientId, clientSecret, cloud, activeDirectoryEndpoint }: Login,
  trigger: TriggerContext,
  { id = "clientId", secret = "clientSecret" } = {},
): AzureIdentity {
  const ofPod = onlyAzureIdentityOf(trigger);
  if (ofPod) return ofPod;
  if (!tenantId || !clientId || !clientSecret)
    throw missingParameter(
      [secret, id, "tenantId"],
      `set tenantId, ${id} and ${secret}, or podIdentity azure-workload`,
    );
  const authorityHost = inCloud(cloud, "authority", { activeDirectoryEndpoint });
  return azureApplication({ tenantId, clientId, clientSecret, authorityHost }, trigger);
}

/** An application whose authority is at `port`, for a scaler's `examples`. */
export const exampleAzureLogin = (port: number, clientSecret: string): Record<string, string> => ({
  tenantId: "t",
  clientId: "c",
  clientSecret,
  activeDirectoryEndpoint: `https://127.0.0.1:${port}`,
});
