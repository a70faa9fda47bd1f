// Google, Azure and the OAuth issuer are stand-ins on loopback. Vault and AWS have tests against a server.
import { renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import tls from "node:tls";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { clientCertificate, createAuthority, serverCertificate } from "../../lab/certificates.js";
import { folderWith } from "../../lab/command.js";
import { startGoogle } from "../../lab/google.js";
import { secret } from "../../lab/objects.js";
import { startProxy } from "../../lab/proxy.js";
import { serve, startEntra, trustStandIns } from "../../lab/service-bus.js";
import {
  authentication,
  clusterAuthentication,
  fromSecret,
  samples,
  servedThrough,
} from "../../lab/stored-secrets.js";
import { recordingServer } from "../../lab/trigger-reads.js";
import { until } from "../../lab/wait.js";

const ALLOWED = { podIdentityNamespaces: ["default"] };

describe("gcpSecretManager", () => {
  const store = (login, version) =>
    authentication({
      gcpSecretManager: { ...login, secrets: [{ parameter: "samples", id: "db", version }] },
    });
  const withKey = { credentials: { clientSecret: fromSecret("key") } };
  const asPod = { podIdentity: { provider: "gcp" } };

  test("a thousand triggers make one call, and a new version is in use within a minute", async () => {
    const google = await startGoogle();
    google.secrets["key-project/secrets/db/versions/latest"] = samples(4);
    const served = servedThrough([store(withKey), secret("login", { key: google.key })], { count: 1_000 });
    const values = await Promise.all(Array.from({ length: 1_000 }, (_, index) => served.value(`m${index}`)));
    expect(new Set(values)).toEqual(new Set([4]));
    expect(google.requests.map(({ url }) => url.pathname.slice(0, 6))).toEqual(["/token", "/v1/pr"]);

    google.secrets["key-project/secrets/db/versions/latest"] = samples(5);
    served.skip(30_000);
    await served.untilValue(5);
    expect(google.requests).toHaveLength(3);
  });

  test("the pod's identity reads its own project, only where the operator allows it", async () => {
    const google = await startGoogle();
    google.secrets["pod-project/secrets/db/versions/7"] = samples(6);
    expect(await servedThrough(store(asPod, "7")).failure()).toMatch("--allow-pod-identity=default");
    expect(google.requests).toEqual([]);
    expect(await servedThrough(store(asPod, "7"), ALLOWED).value()).toBe(6);
    expect(await servedThrough(store(asPod), ALLOWED).failure()).toMatch(/Google secret db.*404/);
  });

  test("outside GKE, the pod's identity is federated", async () => {
    const google = await startGoogle();
    google.secrets["elsewhere/secrets/db/versions/latest"] = samples(8);
    const folder = folderWith({ token: "pod-jwt\n" });
    const file = {
      type: "external_account",
      audience: "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/k",
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
      token_url: `${google.url}/token`,
      service_account_impersonation_url: `${google.url}/v1/projects/-/serviceAccounts/a:generateAccessToken`,
      credential_source: { file: join(folder, "token") },
    };
    writeFileSync(join(folder, "config"), JSON.stringify(file));
    vi.stubEnv("GOOGLE_APPLICATION_CREDENTIALS", join(folder, "config"));
    vi.stubEnv("CLOUDSDK_CORE_PROJECT", "elsewhere");
    expect(await servedThrough(store(asPod), ALLOWED).value()).toBe(8);
    expect(google.callerOf(google.requests.at(-1).headers).holder).toBe("impersonated");

    // The same file from a definition's author would have Plimsoll read a file of theirs to choose.
    const given = [store(withKey), secret("login", { key: JSON.stringify(file) })];
    expect(await servedThrough(given, ALLOWED).failure()).toMatch("its type is missing or wrong");
  });
});

describe("azureKeyVault", () => {
  async function startKeyVault() {
    onTestFinished(await trustStandIns());
    const entra = await startEntra();
    const vault = {
      secrets: { "/secrets/db": samples(1), "/secrets/db/v0": samples(9) },
      status: 200,
      entra,
    };
    const server = await serve((url, { headers }) => {
      const { scope } = entra.issued.get(headers.authorization?.replace("Bearer ", "")) ?? {};
      if (scope !== "https://vault.example/.default") return [401];
      if (!url.searchParams.has("api-version")) return [400];
      const value = vault.secrets[url.pathname];
      return value ? [vault.status, JSON.stringify({ value, attributes: { enabled: true } })] : [404];
    });
    onTestFinished(() => void [entra.stop(), server.stop()]);
    vault.objects = ({ version, clientSecret = `${entra.clientSecret}\n` } = {}) => [
      authentication({
        azureKeyVault: {
          vaultUri: `https://127.0.0.1:${server.port}/`,
          credentials: { tenantId: "tenant", clientId: "client", clientSecret: fromSecret("key") },
          cloud: {
            type: "Private",
            keyVaultResourceURL: "https://vault.example",
            activeDirectoryEndpoint: entra.env.AZURE_AUTHORITY_HOST,
          },
          secrets: [{ parameter: "samples", name: "db", version }],
        },
      }),
      secret("login", { key: clientSecret }),
    ];
    return vault;
  }

  test("a client secret reads the latest version or a given one, and a wrong one is not quoted", async () => {
    const vault = await startKeyVault();
    expect(await servedThrough(vault.objects()).value()).toBe(1);
    expect(await servedThrough(vault.objects({ version: "v0" })).value()).toBe(9);
    const failure = await servedThrough(vault.objects({ clientSecret: "hunter2" })).failure();
    expect(failure).toMatch(/AADSTS\d+; check the tenant, the client and its secret$/);
  });

  test("the last value serves while the vault is down, with a warning, but not once it is deleted", async () => {
    const vault = await startKeyVault();
    const served = servedThrough(vault.objects());
    await served.value();
    vault.status = 503;
    served.skip(30_000);
    await until("there is a warning", () => /its last value is in use.*503/.test(served.trigger()?.warnings));
    expect(await served.value()).toBe(1);
    vault.secrets = {};
    served.skip(30_000);
    expect(await until("it fails", served.failure)).toMatch(/Key Vault secret db.*404/);
  });

  // Only the proxy can give a vault's name to a server on loopback.
  test("workload identity reads a secret, through the proxy", async () => {
    const authority = await createAuthority("vault");
    const { cert, key } = await serverCertificate(authority, ["team.vault.test"]);
    const { createSecureContext } = tls;
    const trust = vi.spyOn(tls, "createSecureContext");
    trust.mockImplementation((options) =>
      createSecureContext({ ...options, ca: options?.ca ?? authority.cert }),
    );
    onTestFinished(() => trust.mockRestore());
    const proxy = await startProxy();
    const entra = await recordingServer(() => ({ body: { access_token: "issued", expires_in: 3600 } }));
    const vault = await recordingServer(() => ({ body: { value: samples(3) } }), { cert, key });
    vi.stubEnv("AZURE_AUTHORITY_HOST", entra.url);
    vi.stubEnv("AZURE_TENANT_ID", "tenant");
    vi.stubEnv("AZURE_FEDERATED_TOKEN_FILE", join(folderWith({ token: "pod-jwt\n" }), "token"));
    const vaultUri = vault.url.replace("127.0.0.1", "team.vault.test");
    const azureKeyVault = {
      vaultUri,
      podIdentity: { provider: "azure-workload", identityId: "reader" },
      cloud: { type: "Private", keyVaultResourceURL: "https://vault.test" },
      secrets: [{ parameter: "samples", name: "db" }],
    };
    expect(await servedThrough(authentication({ azureKeyVault }), ALLOWED).value()).toBe(3);
    expect(Object.fromEntries(new URLSearchParams(entra.requests[0].body))).toMatchObject({
      client_id: "reader",
      client_assertion: "pod-jwt",
      scope: "https://vault.test/.default",
    });
    expect(vault.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer issued"]);
    expect(proxy.seen).toEqual([`CONNECT ${new URL(vaultUri).host}`]);
  });

  test("a resource that is not an https:// URL makes no host a vault", async () => {
    const azureKeyVault = {
      vaultUri: "https://team.vault.test",
      podIdentity: { provider: "azure-workload" },
      cloud: { type: "Private", keyVaultResourceURL: "api://vault.test" },
      secrets: [{ parameter: "samples", name: "db" }],
    };
    expect(await servedThrough(authentication({ azureKeyVault }), ALLOWED).failure()).toMatch(
      "must be a vault of",
    );
  });

  test("the pod's token goes to no host but a vault's", async () => {
    const server = await recordingServer(() => ({}));
    const azureKeyVault = {
      vaultUri: server.url.replace("http", "https"),
      podIdentity: { provider: "azure-workload" },
      secrets: [{ parameter: "samples", name: "db" }],
    };
    expect(await servedThrough(authentication({ azureKeyVault })).failure()).toMatch("--allow-pod-identity");
    expect(await servedThrough(authentication({ azureKeyVault }), ALLOWED).failure()).toMatch(
      "must be a vault of https://vault.azure.net",
    );
    expect(server.connections).toBe(0);
  });
});

describe("filePath", () => {
  const file = (value) => JSON.stringify({ samples: samples(value) });
  const through = (filePath, fileFolder) =>
    servedThrough(clusterAuthentication({ filePath }), { fileFolder });

  test("follows the links with which the kubelet replaces a mounted Secret", async () => {
    const folder = folderWith({ "..1/db.json": `\uFEFF${file(1)}\r\n`, "..2/db.json": file(2) });
    symlinkSync("..1", join(folder, "..data"));
    symlinkSync("..data/db.json", join(folder, "db.json"));
    const served = through("db.json", folder);
    expect(await served.value()).toBe(1);
    symlinkSync("..2", join(folder, "..next"));
    renameSync(join(folder, "..next"), join(folder, "..data"));
    served.skip(30_000);
    await served.untilValue(2);
  });

  test.for([
    ["link.json", "no such file inside"],
    ["linked/db.json", "no such file inside"],
    ["absent.json", "no such file inside"],
    ["folder", "no such file inside"],
    ["../allowed-not/db.json", "must be relative"],
    ["/allowed-not/db.json", "must be relative"],
    ["folder/text", /must hold a JSON object in UTF-8, such as \S+ \S+$/],
    ["large.json", "limit of 1 MiB"],
  ])("refuses %s", async ([filePath, message]) => {
    const parent = folderWith({
      "allowed-not/db.json": file(1),
      "allowed/folder/text": "hunter2",
      "allowed/large.json": file(1).padEnd(2 ** 20 + 1),
    });
    symlinkSync("../allowed-not/db.json", join(parent, "allowed/link.json"));
    symlinkSync("../allowed-not", join(parent, "allowed/linked"));
    expect(await through(filePath, join(parent, "allowed")).failure()).toMatch(message);
  });

  test("needs the operator's folder, and a ClusterTriggerAuthentication", async () => {
    expect(await through("db.json").failure()).toMatch("--filepath-auth-root-path");
    const fileFolder = folderWith({ "db.json": file(1) });
    const served = servedThrough(authentication({ filePath: "db.json" }), { fileFolder });
    expect(await served.failure()).toMatch("only in a ClusterTriggerAuthentication");
  });
});

describe("hashiCorpVault gives an author nothing of Plimsoll's", () => {
  const secrets = [{ parameter: "samples", path: "secret/data/db", key: "k" }];
  const login = { authentication: "kubernetes", mount: "kubernetes", role: "plimsoll", secrets };
  const token = { authentication: "token", credential: { token: "t" } };

  test.for([
    ["its token, at an address that is not listed", {}, false, "--allow-vault-address"],
    ["its VAULT_TOKEN", { authentication: "token" }, false, "--allow-vault-address"],
    ["its Vault roles, without the namespace being allowed", {}, true, "--allow-pod-identity"],
    [
      "its Vault token",
      { ...token, secrets: [{ ...secrets[0], path: "auth/token/lookup-self" }] },
      true,
      "auth/token",
    ],
    ["the same through a namespace", { ...token, namespace: "auth/token" }, true, "auth/token"],
    ["the same with a trailing space", { ...token, namespace: "auth/token " }, true, "auth/token"],
    ["a write", { ...token, secrets: [{ ...secrets[0], type: "pki" }] }, true, "/issue/ROLE"],
    ["another path for its login", { mount: "../sys" }, true, "must not hold"],
  ])("not %s", async ([, change, isListed, message]) => {
    const { url, requests } = await recordingServer(() => ({}));
    const vaultAddresses = [isListed ? `${url}/` : `${url}/other`];
    const hashiCorpVault = { ...login, address: url, ...change };
    expect(await servedThrough(authentication({ hashiCorpVault }), { vaultAddresses }).failure()).toMatch(
      message,
    );
    expect(requests).toEqual([]);
  });

  test("not a file outside the operator's folder", async () => {
    const { url, requests } = await recordingServer(() => ({}));
    const parent = folderWith({ token: "private", "allowed/other": "" });
    const hashiCorpVault = { ...login, address: url, credential: { serviceAccount: join(parent, "token") } };
    const policy = { vaultAddresses: [url], fileFolder: join(parent, "allowed"), ...ALLOWED };
    expect(await servedThrough(authentication({ hashiCorpVault }), policy).failure()).toMatch(
      "no such file inside",
    );
    expect(requests).toEqual([]);
  });
});

test("hashiCorpVault's namespace goes with the login and the read, through the proxy", async () => {
  const proxy = await startProxy();
  const vault = await recordingServer(({ url, headers }) => {
    if (headers["x-vault-namespace"] !== "org/team") return { status: 403, body: { errors: [] } };
    if (url.pathname.endsWith("/login"))
      return { body: { auth: { client_token: "t", lease_duration: 600 } } };
    return { body: { data: { data: { k: samples(headers["x-vault-token"] === "t" ? 5 : 0) } } } };
  });
  const address = vault.url.replace("127.0.0.1", "vault.test");
  const hashiCorpVault = {
    ...{ address, namespace: "org/team", authentication: "kubernetes", mount: "k8s", role: "reader" },
    credential: { serviceAccountName: "reader" },
    secrets: [{ parameter: "samples", path: "secret/data/db", key: "k" }],
  };
  const live = { serviceAccountToken: async () => ({ value: "jwt" }) };
  expect(await servedThrough(authentication({ hashiCorpVault }), { live }).value()).toBe(5);
  expect(proxy.seen).toEqual([`POST ${address}/v1/auth/k8s/login`, `GET ${address}/v1/secret/data/db`]);
});

test("hashiCorpVault reads the pod's VAULT_ variables, and shows its certificate only to an allowed address", async () => {
  const authority = await createAuthority("vault");
  const [server, client] = await Promise.all([
    serverCertificate(authority, ["vault.internal"]),
    clientCertificate(authority, "plimsoll"),
  ]);
  const vault = await recordingServer(
    ({ headers, socket }) => ({
      body: {
        data: {
          data: {
            k: samples((headers["x-vault-namespace"] === "org" ? 10 : 0) + (socket.authorized ? 1 : 0)),
          },
        },
      },
    }),
    { cert: server.cert, key: server.key, ca: authority.cert, requestCert: true, rejectUnauthorized: false },
  );
  const hashiCorpVault = {
    ...{ address: vault.url, authentication: "token", credential: { token: "t" } },
    secrets: [{ parameter: "samples", path: "secret/data/db", key: "k" }],
  };
  const served = (policy) => servedThrough(authentication({ hashiCorpVault }), policy);
  expect(await served().failure()).toMatch("certificate");

  const folder = folderWith({ ca: authority.cert, cert: client.cert, key: client.key });
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("VAULT_SKIP_VERIFY", "true");
  expect(await served().value()).toBe(0);
  const variables = {
    ...{ VAULT_SKIP_VERIFY: "", VAULT_NAMESPACE: "org", VAULT_TLS_SERVER_NAME: "vault.internal" },
    ...{
      VAULT_CACERT: join(folder, "ca"),
      VAULT_CLIENT_CERT: join(folder, "cert"),
      VAULT_CLIENT_KEY: join(folder, "key"),
    },
  };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  expect(await served().value()).toBe(10);
  expect(await served({ vaultAddresses: [vault.url] }).value()).toBe(11);
});

describe("a renewed token", () => {
  async function servedWithTokens() {
    const backend = await recordingServer(() => ({ body: { n: backend.requests.length } }));
    let minted = 0;
    const live = {
      serviceAccountToken: async () => ({
        value: `token-${++minted}`,
        expiresInMs: 60_000,
        renewInMs: 20_000,
      }),
    };
    const metadata = { url: backend.url, valueLocation: "n", authModes: "bearer" };
    const boundServiceAccountToken = [{ parameter: "token", serviceAccountName: "reader" }];
    const trigger = { type: "metrics-api", metadata, maxAge: "25s" };
    return {
      backend,
      served: servedThrough(authentication({ boundServiceAccountToken }), { trigger, live }),
    };
  }

  test("keeps its reading and its connection, and is sent with the next read", async () => {
    const { backend, served } = await servedWithTokens();
    expect(await served.value()).toBe(1);
    served.skip(20_000);
    await until("it is renewed", () => served.trigger()?.binding.secrets.includes("token-2"));
    expect(await served.value()).toBe(1);
    served.skip(6_000);
    expect(await served.value()).toBe(2);
    expect(backend.requests.map(({ headers }) => headers.authorization)).toEqual([
      "Bearer token-1",
      "Bearer token-2",
    ]);
    expect(backend.connections).toBe(1);
  });

  test("does not reach someone who holds a copy of the first", async () => {
    const { served } = await servedWithTokens();
    await served.value();
    const { clientKey } = served.trigger().binding;
    const secretTargetRef = [{ parameter: "token", name: "login", key: "token" }];
    served.reload([authentication({ secretTargetRef }), secret("login", { token: "token-1" })]);
    await served.value();
    expect(served.trigger().binding.clientKey).not.toBe(clientKey);
  });

  test("is not what a rotated Secret holds, which never gets its predecessor's reading", async () => {
    const { backend, served } = await servedWithTokens();
    const rotated = (token) => [
      authentication({ secretTargetRef: [{ parameter: "token", name: "login", key: "token" }] }),
      secret("login", { token }),
    ];
    served.reload(rotated("old"));
    expect(await served.value()).toBe(1);
    served.reload(rotated("new"));
    expect(await served.value()).toBe(2);
    expect(backend.requests.at(-1).headers.authorization).toBe("Bearer new");
  });
});
