import { defineConfig } from "vitest/config";

// No cloud SDK may look for an instance metadata service.
const env = { AWS_EC2_METADATA_DISABLED: "true" };

const project = (name, options) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], env, setupFiles: ["test/lab/setup.ts"], ...options },
});

export default defineConfig({
  test: {
    projects: [
      project("unit", { testTimeout: 30_000, sequence: { groupOrder: 0 } }),
      project("backends", {
        testTimeout: 60_000,
        hookTimeout: 180_000,
        globalSetup: ["test/lab/install.ts"],
        sequence: { groupOrder: 1 },
      }),
      project("e2e", {
        testTimeout: 180_000,
        hookTimeout: 180_000,
        globalSetup: ["test/lab/install.ts", "test/lab/bundle.ts"],
        // These mostly wait for controllers.
        maxWorkers: 3,
        maxConcurrency: 20,
        sequence: { groupOrder: 2 },
      }),
    ],
  },
});
