// Preloaded into a replica. As soon as the API server has answered a write to a Job, it crashes the process
// (JOB_WRITE_FAULT=crash) or drops the answer, so that the write looks as if it had timed out (=lose).
import { subscribe } from "node:diagnostics_channel";

subscribe("http.client.response.finish", ({ request, response }) => {
  if (request.method === "GET" || !/^\/apis\/batch\/v1\/[^?]*$/.test(request.path)) return;
  if (process.env.JOB_WRITE_FAULT === "crash") process.kill(process.pid, "SIGKILL");
  else response.destroy();
});
