import { describeProblem } from "../../../scalers/contract/problem.js";
import { checkFiles } from "../../../src/diagnosis/check/files.js";
import { buildReport } from "../../../src/diagnosis/check/report.js";
import { folderWith } from "../../lab/command.js";
import { deployment as withReplicas } from "../../lab/objects.js";

export const check = async (paths, flags = {}) =>
  buildReport([await checkFiles(paths, { backendTimeout: 0, ...flags })]);

/** Each finding as `file:line severity code: message`, with the report itself. */
export async function checked(files, flags) {
  const folder = folderWith(
    Array.isArray(files) || typeof files === "string" ? { "app.yaml": files } : files,
  );
  const report = await check([folder], flags);
  const lines = [...report.findings, ...report.objects.flatMap(({ findings }) => findings)].map(
    ({ file, line, severity, code, ...found }) =>
      `${file}:${line} ${severity} ${code}: ${describeProblem(found)}`.replaceAll(`${folder}/`, ""),
  );
  return { ...report, lines, errors: lines.filter((line) => / error /.test(line)) };
}

export const prometheus = (metadata = {}) => ({
  type: "prometheus",
  metadata: {
    serverAddress: "http://prometheus",
    query: "up",
    threshold: "5",
    ignoreNullValues: "false",
    ...metadata,
  },
});

export const inNamespace = (namespace, ...objects) =>
  objects.flat().map((object) => ({ ...object, metadata: { ...object.metadata, namespace } }));

/** As it belongs in a repository: the autoscaler sets its count. */
export const deployment = (name, container) =>
  JSON.parse(JSON.stringify(withReplicas(name, null, container), (_, value) => value ?? undefined));
