// Scrape targets that a test can empty, break and take out of service discovery.
import { once } from "node:events";
import { renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { scratchFolder } from "./processes.js";

/** `targets` maps each instance's name to `{ text, labels }`. Give `scrapeConfig` to `startPrometheus`. */
export async function startExporters(targets) {
  const server = createServer((request, response) => {
    const text = targets[request.url.slice(1)]?.text;
    response
      .writeHead(text === undefined ? 503 : 200, { "content-type": "text/plain; version=0.0.4" })
      .end(`${text}\n`);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const file = join(scratchFolder("exporters"), "targets.json");
  function publish() {
    const groups = Object.entries(targets).map(([instance, { labels }]) => ({
      targets: [`127.0.0.1:${server.address().port}`],
      labels: { instance, ...labels, __metrics_path__: `/${instance}` },
    }));
    writeFileSync(`${file}.new`, JSON.stringify(groups));
    renameSync(`${file}.new`, file);
  }
  publish();
  return {
    scrapeConfig: { job_name: "exporters", file_sd_configs: [{ files: [file], refresh_interval: "1s" }] },
    /** With no text, its scrapes fail. */
    serve: (instance, text) => void (targets[instance].text = text),
    remove(...instances) {
      for (const instance of instances) delete targets[instance];
      publish();
    },
  };
}
