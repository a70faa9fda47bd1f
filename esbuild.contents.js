// What the bundle holds of other people's code. Licences ask for their notices to travel with each copy, and a
// scanner cannot tell bundled libraries apart without a list.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const NOTICE_FILE = /^(licen[cs]e|copying|notice)/i;

const packageAt = (folder) => ({ ...JSON.parse(readFileSync(join(folder, "package.json"), "utf8")), folder });

/** Every package that has code in the output of an esbuild run. */
export function bundledPackages({ outputs }) {
  const folders = Object.values(outputs)
    .flatMap(({ inputs }) => Object.keys(inputs))
    .flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const packages = [...new Set(folders)].sort().map((folder) => packageAt(join(import.meta.dirname, folder)));
  return [...new Map(packages.map((each) => [`${each.name}@${each.version}`, each])).values()];
}

function noticeOf({ name, version, license, author, folder }) {
  const texts = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && NOTICE_FILE.test(entry.name))
    .map((entry) => readFileSync(join(folder, entry.name), "utf8").trim());
  if (texts.length === 0) {
    if (!license) throw new Error(`${name} states no licence, so it cannot be bundled`);
    texts.push(`The package has no licence file. Its author: ${author?.name ?? author ?? "not stated"}.`);
  }
  return [`=== ${name}@${version} (${license ?? "see below"})`, ...texts].join("\n\n");
}

export const licensesOf = (packages) => `${packages.map(noticeOf).join("\n\n")}\n`;

const componentOf = ({ name, version, license }, type = "library") => ({
  type,
  name,
  version,
  purl: `pkg:npm/${name.replace("@", "%40")}@${version}`,
  licenses: typeof license === "string" ? [{ expression: license }] : undefined,
});

/** In CycloneDX. `npm sbom --omit dev` would leave out each library that a development tool uses too. */
export function sbomOf(packages) {
  const metadata = { component: componentOf(packageAt(import.meta.dirname), "application") };
  const components = packages.map((each) => componentOf(each));
  // From the content, so that the same source builds the same files.
  const hash = createHash("sha256")
    .update(JSON.stringify([metadata, components]))
    .digest("hex");
  const serialNumber = hash.replace(/(.{8})(.{4})(.{3})(.{3})(.{12}).*/, "urn:uuid:$1-$2-4$3-8$4-$5");
  return JSON.stringify(
    { bomFormat: "CycloneDX", specVersion: "1.5", serialNumber, metadata, components },
    null,
    2,
  );
}
