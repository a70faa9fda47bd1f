import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";

// What each folder of src/ may import. A query flows one way: api → readings → scalers.
const layers = {
  resources: [],
  telemetry: [],
  kube: ["resources", "telemetry"],
  tls: ["resources", "telemetry", "kube"],
  catalog: ["resources", "telemetry", "kube"],
  readings: ["resources", "telemetry", "catalog"],
  api: ["resources", "telemetry", "kube", "readings"],
  controllers: ["resources", "telemetry", "kube", "catalog", "readings"],
};

const forbid = (files, folders) => ({
  files: [files],
  rules: {
    "no-restricted-imports": [
      "error",
      {
        patterns: [{ regex: `^(\\.\\./)+(${folders.join("|")})[/.]`, message: "See docs/architecture.md." }],
      },
    ],
  },
});

export default defineConfig(
  { ignores: ["dist/"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { files: ["**/*.js"], rules: { "no-undef": "off" } },
  {
    files: ["src/**/*.ts", "scalers/**/*.ts", "apiservice/*.ts", "docs/*.ts"],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-non-null-assertion": "error",
      eqeqeq: "error",
    },
  },
  forbid("scalers/**/*.ts", ["src"]),
  Object.entries(layers).map(([layer, allowed]) =>
    forbid(
      `src/${layer}/**/*.ts`,
      [...Object.keys(layers), "cli", "app"].filter((other) => other !== layer && !allowed.includes(other)),
    ),
  ),
);
