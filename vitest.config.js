import { readdirSync, readFileSync } from "node:fs";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

// No cloud SDK may look for an instance metadata service.
const env = { AWS_EC2_METADATA_DISABLED: "true" };

// For the projects that name hosts and install nothing: none of those names may reach the machine's own proxy.
const withoutProxy = { ...env, HTTP_PROXY: "", http_proxy: "", HTTPS_PROXY: "", https_proxy: "" };

const project = (name, options) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], env, setupFiles: ["test/lab/setup.ts"], ...options },
});

const withControlPlane = {
  testTimeout: 180_000,
  hookTimeout: 180_000,
  globalSetup: ["test/lab/install.ts", "test/lab/bundle.ts"],
  setupFiles: ["test/lab/setup.ts", "test/lab/priority.ts"],
  // Three control planes share the machine, and a healthy backend can then take longer than the usual 3 s.
  env: { ...withoutProxy, PLIMSOLL_BACKEND_TIMEOUT: "20s" },
};

const propertyTests = readdirSync("test/unit", { recursive: true })
  .map((path) => `test/unit/${path}`)
  .filter((path) => path.endsWith(".test.ts") && readFileSync(path, "utf8").includes('"fast-check"'));

// The longest files go first, so that none runs alone at the end. The fault suite, which has deadlines, is then
// beside two that mostly wait.
const FIRST = [
  "conformance",
  "image",
  "faults",
  "restarts",
  "tenant-writes",
  "scaled-jobs",
  "scaled-objects",
];

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const first = FIRST.flatMap((name) =>
      files.filter(({ moduleId }) => moduleId.endsWith(`/${name}.test.ts`)),
    );
    return [...new Set([...first, ...(await super.sort(files))])];
  }
}

export default defineConfig({
  test: {
    sequence: { sequencer: LongestFirst },
    projects: [
      project("unit", {
        setupFiles: ["test/lab/setup.ts", "test/unit/setup.ts"],
        env: withoutProxy,
        testTimeout: 30_000,
        maxWorkers: 3,
        sequence: { groupOrder: 0 },
      }),
      project("backends", {
        testTimeout: 60_000,
        hookTimeout: 180_000,
        globalSetup: ["test/lab/install.ts"],
        maxWorkers: 3,
        sequence: { groupOrder: 0 },
      }),
      project("servers", {
        testTimeout: 60_000,
        // The first run installs each server.
        hookTimeout: 900_000,
        globalSetup: ["test/lab/install.ts"],
        maxWorkers: 1,
        sequence: { groupOrder: 4 },
      }),
      project("install", { ...withControlPlane, maxWorkers: 2, sequence: { groupOrder: 5 } }),
      // End-to-end tests that wait out Leases, outages and HPA periods. They would take `npm test` past eight minutes.
      project("slow", {
        ...withControlPlane,
        maxWorkers: 3,
        maxConcurrency: 20,
        sequence: { groupOrder: 6 },
      }),
      project("e2e", {
        ...withControlPlane,
        // These mostly wait for controllers.
        maxWorkers: 3,
        maxConcurrency: 20,
        sequence: { groupOrder: 1 },
      }),
      project("soak", {
        testTimeout: 900_000,
        hookTimeout: 180_000,
        globalSetup: ["test/lab/install.ts", "test/lab/bundle.ts"],
        maxWorkers: 3,
        sequence: { groupOrder: 3 },
      }),
      project("fuzz", {
        include: propertyTests,
        env: withoutProxy,
        setupFiles: ["test/lab/setup.ts", "test/soak/more-cases.ts"],
        testTimeout: 600_000,
        sequence: { groupOrder: 2 },
      }),
    ],
  },
});
