// The `oauth2` block only names a client. The scaler gets the tokens, and renews them inside its own client.
import type { AuthenticationSpec } from "../../resources/trigger-authentication.js";
import type { Provider } from "../provider.js";
import { secretValue } from "../stored-values.js";

export function oauthValues(
  { tokenUrl, clientId, scopes = [], tokenUrlParams }: NonNullable<AuthenticationSpec["oauth2"]>,
  clientSecret: string | undefined,
): Record<string, string> {
  const values = {
    oauthTokenURI: tokenUrl,
    clientID: clientId,
    clientSecret,
    scopes: scopes.join(","),
    endpointParams: new URLSearchParams(tokenUrlParams).toString(),
  };
  return Object.fromEntries(Object.entries(values).filter((entry): entry is [string, string] => !!entry[1]));
}

export const oauth2: Provider<"oauth2"> = async (client, context) => {
  const secret = client.clientSecret && (await secretValue(context, client.clientSecret));
  return Object.entries(oauthValues(client, secret)).map(([parameter, value]) => ({ parameter, value }));
};
