// `npm start`: an embedded Postgres with one table, and Plimsoll serving the manifests in this folder.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { PGlite } from "@electric-sql/pglite";
import { PGLiteSocketServer } from "@electric-sql/pglite-socket";

const DATABASE_PORT = 7432;
const folder = import.meta.dirname;

function printNextSteps(port) {
  const api = `http://127.0.0.1:${port}/apis/external.metrics.k8s.io/v1beta1`;
  console.log(`
Plimsoll is serving examples/quickstart. In another terminal:

  curl ${api}/namespaces/default/pending-tasks
  curl '${api}/namespaces/default/pending-tasks?labelSelector=queue=mail'
  npx plimsoll query mailer -f examples/quickstart

Press Ctrl-C to stop.`);
}

const db = await PGlite.create();
await db.exec(await readFile(join(folder, "tasks.sql"), "utf8"));
const database = new PGLiteSocketServer({ db, host: "127.0.0.1", port: DATABASE_PORT, maxConnections: 16 });
await database.start();

const bin = join(folder, "../../dist/plimsoll.js");
const plimsoll = spawn(process.execPath, [bin, "serve", "-f", folder, ...process.argv.slice(2)], {
  stdio: ["ignore", "inherit", "pipe"],
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => plimsoll.kill(signal));
createInterface({ input: plimsoll.stderr }).on("line", (line) => {
  console.error(line);
  if (line.includes('"msg":"listening"')) printNextSteps(JSON.parse(line).port);
  if (line.includes("EADDRINUSE")) console.error("Choose another port with: npm start -- --port 8081");
});

const [code] = await once(plimsoll, "close");
process.exit(code ?? 1);
