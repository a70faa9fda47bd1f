// Installs the control plane and the backends from conda-forge, once, into a cache outside the checkout.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const PACKAGES = [
  "kubernetes-server=1.34.3",
  "kubernetes-client=1.34.3",
  "kubernetes-helm=4",
  "etcd=3.4",
  "prometheus=2",
  "postgresql=18",
  "moto=5",
  "rabbitmq-server=4",
  "redis-server=8",
  // The image's version.
  "nodejs=24",
];

export const runsAsRoot = process.getuid?.() === 0;

// Postgres refuses to run as root, and the user that it runs as cannot read root's home.
const defaultCache = runsAsRoot ? "/var/cache" : (process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"));
const cache = process.env.PLIMSOLL_LAB_CACHE ?? join(defaultCache, "plimsoll-lab");
const prefix = join(cache, createHash("sha256").update(PACKAGES.join()).digest("hex").slice(0, 12));

export const programFolder = join(prefix, "bin");

export function installPrograms() {
  const marker = join(prefix, "installed");
  if (existsSync(marker)) return;
  console.log(`Installing Kubernetes and the test backends into ${prefix} (about 2 GB, once)`);
  rmSync(prefix, { recursive: true, force: true });
  const options = ["--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  const { error, status } = spawnSync("micromamba", ["create", ...options, ...PACKAGES], {
    stdio: "inherit",
  });
  if (error || status !== 0) {
    throw new Error(
      `micromamba ${error ? "is not on the PATH" : "could not install the test programs"}. These tests need it ` +
        "and access to conda-forge: see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html. " +
        "PLIMSOLL_LAB_CACHE chooses another folder, and `npm run test:unit` needs only Node.",
    );
  }
  writeFileSync(marker, "");
}

export function program(name) {
  installPrograms();
  return join(programFolder, name);
}
