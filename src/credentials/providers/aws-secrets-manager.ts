// `awsSecretManager`.
import { z } from "zod";
import { misconfigured } from "../../../scalers/contract/index.js";
import type { AwsIdentity } from "../../../scalers/kit/aws/identity.js";
import { AwsJsonApi, type AwsService } from "../../../scalers/kit/aws/json-api.js";
import type { AuthenticationSpec } from "../../resources/trigger-authentication.js";
import { resolveIdentity } from "../pod-identity.js";
import type { Provider, ProviderContext, SecretContent, StoreCall } from "../provider.js";
import { secretValue } from "../stored-values.js";
import { keysInJson, WHOLE } from "./content.js";

const SERVICE: AwsService = {
  name: "secretsmanager",
  id: "SECRETS_MANAGER",
  target: "secretsmanager",
  jsonVersion: "1.1",
};

const answerShape = z.object({ SecretString: z.string().nullish(), SecretBinary: z.base64().nullish() });

async function identityOf(
  { region, podIdentity, credentials }: NonNullable<AuthenticationSpec["awsSecretManager"]>,
  context: ProviderContext,
): Promise<AwsIdentity> {
  const pod = await resolveIdentity(context.scope, podIdentity);
  region ||= undefined;
  if (pod || !credentials) {
    context.requirePodIdentity();
    const role = pod?.roleArn
      ? { arn: pod.roleArn, externalId: pod.externalID || undefined, tryWebIdentity: true }
      : undefined;
    return { region, role };
  }
  const { accessKey, accessSecretKey, accessToken } = credentials;
  const keys = {
    accessKeyId: await secretValue(context, accessKey),
    secretAccessKey: await secretValue(context, accessSecretKey),
    sessionToken: accessToken && (await secretValue(context, accessToken)),
  };
  return { region, keys };
}

async function read(
  identity: AwsIdentity,
  input: object,
  call: StoreCall,
): Promise<{ value: SecretContent }> {
  const api = call.shared(["aws", identity], () => new AwsJsonApi(SERVICE, { identity }, call.lookup));
  const { SecretString, SecretBinary } =
    answerShape.safeParse(await api.call("GetSecretValue", input, call.signal)).data ?? {};
  const text = SecretString ?? (SecretBinary && Buffer.from(SecretBinary, "base64").toString());
  if (typeof text !== "string") throw misconfigured("the answer holds no secret; check the endpoint");
  return { value: { keys: { ...keysInJson(text), [WHOLE]: text } } };
}

export const awsSecretsManager: Provider<"awsSecretManager"> = async (spec, context) => {
  const identity = await identityOf(spec, context);
  return spec.secrets.map(({ parameter, name, versionId, versionStage, secretKey }) => {
    const input = {
      SecretId: name,
      VersionId: versionId || undefined,
      VersionStage: versionStage || undefined,
    };
    return {
      parameter,
      key: secretKey ?? WHOLE,
      secret: {
        name: `the AWS secret ${name}`,
        id: ["aws", identity, input],
        read: (call) => read(identity, input, call),
      },
    };
  });
};
