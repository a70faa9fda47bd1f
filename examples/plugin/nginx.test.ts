import { test } from "node:test";
import { conformanceChecks } from "plimsoll/conformance";
import scaler from "./nginx.js";

const checks = conformanceChecks({
  scaler,
  trigger: ({ port, secret }) => ({ metadata: { url: `http://127.0.0.1:${port}/status?key=${secret}` } }),
});

for (const { name, run } of checks) await test(name, run);
