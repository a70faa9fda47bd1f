// Builds the Dockerfile with Debian's buildah, and runs the result as a container runtime would. Both need root.
//
// No registry is asked for an image. The two bases are made here, from conda-forge's Node 24.
import { execFile, execFileSync } from "node:child_process";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { machine } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { projectRoot } from "./bundle.js";
import { scratchFolder, startProcess } from "./processes.js";
import { debianFiles, program, programFolder, programFrom } from "./programs.js";

const PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const outputOf = (command, ...args) => execFileSync(command, args, { encoding: "utf8" }).trim();

/** Copies a file of this machine to the same place under `root`, or from conda's prefix to /usr/local. */
function copyInto(root, file) {
  cpSync(file, join(root, file.replace(dirname(programFolder), "/usr/local")), { dereference: true });
}

const librariesOf = (file) => outputOf("ldd", file).match(/\/\S+(?= \(0x)/g);

/** Stands in for distroless: what Node links to, and no program. */
function runtimeRoot() {
  const root = scratchFolder("runtime-base");
  for (const library of librariesOf(program("node"))) copyInto(root, library);
  return root;
}

/** Stands in for the official Node image. */
function nodeRoot() {
  const root = runtimeRoot();
  for (const file of ["/bin/sh", "/usr/bin/env"].flatMap((tool) => [tool, ...librariesOf(tool)]))
    copyInto(root, file);
  copyInto(root, program("node"));
  const npm = "lib/node_modules/npm";
  cpSync(join(programFolder, "..", npm), join(root, "usr/local", npm), { recursive: true });
  symlinkSync(`../${npm}/bin/npm-cli.js`, join(root, "usr/local/bin/npm"));
  writeFileSync(join(root, "usr/local/LICENSE"), "Stands in for Node's licence.\n");
  mkdirSync(join(root, "tmp"));
  return root;
}

function startBuildah() {
  const tools = debianFiles("buildah", "libgpgme11", "libassuan0", "libdevmapper1.02.1", "libseccomp2");
  const folder = scratchFolder("buildah");
  const policy = join(folder, "policy.json");
  writeFileSync(policy, JSON.stringify({ default: [{ type: "insecureAcceptAnything" }] }));
  const libraries = ["usr/lib", "lib"].map((lib) => join(tools, lib, `${machine()}-linux-gnu`));
  // It starts itself again with an empty environment, so LD_LIBRARY_PATH would not do.
  const buildah = join(folder, "buildah");
  const findLibraries = ["--force-rpath", "--set-rpath", libraries.join(":"), "--output", buildah];
  outputOf(programFrom("patchelf", "patchelf"), ...findLibraries, join(tools, "usr/bin/buildah"));
  const storage = ["--storage-driver=vfs", `--root=${folder}/images`, `--runroot=${folder}/run`];
  return async (command, ...args) => {
    const copies = ["from", "commit", "build"].includes(command) ? [`--signature-policy=${policy}`] : [];
    const all = [...storage, command, ...copies, ...args];
    return (await promisify(execFile)(buildah, all)).stdout.trim();
  };
}

/** Resolves with the image's OCI `config`, and `root`, the folder with its files. */
export async function buildImage(buildArgs) {
  const buildah = startBuildah();
  async function commitBase(name, root, env = []) {
    const container = await buildah("from", "scratch");
    cpSync(root, await buildah("mount", container), { recursive: true, verbatimSymlinks: true });
    await buildah("config", ...[`PATH=${PATH}`, ...env].map((each) => `--env=${each}`), container);
    await buildah("commit", "--rm", container, name);
    return `localhost/${name}`;
  }
  // npm in the build has this machine's registry, CAs and cache.
  const [registry, cafile, cache] = ["registry", "cafile", "cache"].map((name) =>
    outputOf("npm", "config", "get", name),
  );
  const npmEnv = Object.entries({
    registry,
    cafile,
    cache: "/npm-cache",
    prefer_offline: true,
    update_notifier: false,
  })
    .filter(([, value]) => value !== "null")
    .map(([name, value]) => `npm_config_${name}=${value}`);
  const node = nodeRoot();
  if (cafile !== "null") copyInto(node, cafile);
  const args = {
    NODE_IMAGE: await commitBase("node-base", node, npmEnv),
    RUNTIME_IMAGE: await commitBase("runtime-base", runtimeRoot()),
    ...buildArgs,
  };
  await buildah(
    ...["build", "--isolation=chroot", "--network=host", "--pull-never", "--tag=plimsoll"],
    `--volume=${cache}:/npm-cache`,
    ...Object.entries(args).map(([name, value]) => `--build-arg=${name}=${value}`),
    projectRoot,
  );
  const { config } = JSON.parse(await buildah("inspect", "--type=image", "plimsoll")).OCIv1;
  return { config, root: await buildah("mount", await buildah("from", "--pull-never", "plimsoll")) };
}

/**
 * Runs the image's entry point as process 1, on a read-only root, with no capabilities and no way to gain any.
 * `mounts` maps folders in the container to folders here. It shares this machine's network.
 */
export function runImage({ root, config }, { args, env, user, group, mounts }) {
  const all = { "/dev": "/dev", ...mounts };
  for (const folder of ["/proc", ...Object.keys(all)]) mkdirSync(join(root, folder), { recursive: true });
  const script = [
    `mount --bind -o ro "${root}" "${root}"`,
    ...Object.entries(all).map(([inside, outside]) => `mount --bind -o ro "${outside}" "${root}${inside}"`),
    `mount -t proc proc "${root}/proc"`,
    'exec "$@"',
  ].join("\n");
  const unshare = outputOf("sh", "-c", "command -v unshare");
  return startProcess("unshare", [
    ...["--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", script, "sh"],
    ...["setpriv", "--no-new-privs", "env", "-i", ...config.Env, ...env],
    // Leaving root drops every capability.
    ...[unshare, `--root=${root}`, `--wd=${config.WorkingDir}`, `--setuid=${user}`, `--setgid=${group}`],
    ...config.Entrypoint,
    ...args,
  ]);
}
