import { rm, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { build } from "esbuild";
import { bundledPackages, licensesOf, sbomOf } from "./esbuild.contents.js";

const outdir = resolve(process.argv[2] ?? "dist");

/** Of the Kubernetes client only KubeConfig is used, and all the rest would be loaded at every start. */
const onlyKubeConfig = {
  name: "only-kube-config",
  setup(bundler) {
    // Its package.json does not say that its modules have no side effects, so esbuild would keep them all.
    bundler.onResolve({ filter: /^\.\.?\/.*\.js$/ }, ({ path, importer, resolveDir }) =>
      /@kubernetes.client-node/.test(importer)
        ? { path: resolve(resolveDir, path), sideEffects: false }
        : undefined,
    );
    // node-fetch, under it, brings a URL parser with Unicode tables, for versions of Node that had none.
    bundler.onResolve({ filter: /^whatwg-url$/ }, ({ importer }) =>
      /node_modules.node-fetch/.test(importer) ? { path: "node:url", external: true } : undefined,
    );
  },
};

/** Large imports of libraries, for features that are never asked of them. Each would cost start-up time and memory. */
const UNUSED = [
  // The mssql scaler brings its own token.
  { name: /^@azure\//, importer: /node_modules.tedious/ },
  // Tables of character sets. The webhook takes its body as bytes.
  { name: /^iconv-lite$/, importer: /node_modules.(body-parser|raw-body)/ },
  // Messages in other languages than English.
  { name: /\/locales\/index\.js$/, importer: /node_modules.zod/ },
];

const withoutUnused = {
  name: "without-unused",
  setup(bundler) {
    for (const { name, importer } of UNUSED)
      bundler.onResolve({ filter: name }, (found) =>
        importer.test(found.importer) ? { path: found.path, namespace: "empty" } : undefined,
      );
    bundler.onLoad({ filter: /./, namespace: "empty" }, () => ({ contents: "module.exports = {};" }));
  },
};

await rm(outdir, { recursive: true, force: true });
const { metafile } = await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: {
    plimsoll: "src/cli/main.ts",
    scaler: "scalers/public.ts",
    conformance: "scalers/contract/conformance.ts",
  },
  outdir,
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  // Each `import()` becomes a chunk, so an unused scaler's library is never loaded.
  splitting: true,
  // Identifiers stay, for stack traces. `keepNames` would instead rename each closure as it is made, which is slow.
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: "linked",
  format: "esm",
  platform: "node",
  target: "node20",
  // On Node 20, each `{ ...a, b }` gets a hidden class of its own, which slows all the code that reads it.
  supported: { "object-rest-spread": false },
  plugins: [onlyKubeConfig, withoutUnused],
  external: ["pg-native"],
  // Bundled CommonJS libraries still call `require` for Node's own modules.
  banner: {
    js: 'import{createRequire as createBundleRequire}from"node:module";const require=createBundleRequire(import.meta.url);',
  },
  logLevel: "warning",
  metafile: true,
});

const packages = bundledPackages(metafile);
await writeFile(resolve(outdir, "THIRD_PARTY_LICENSES.txt"), licensesOf(packages));
await writeFile(resolve(outdir, "plimsoll.cdx.json"), sbomOf(packages));
