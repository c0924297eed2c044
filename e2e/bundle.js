// Bundles what the page takes from elsewhere. With --check, fails if the bundle in the crate is out of date.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { buildSync } from "esbuild";

const root = join(import.meta.dirname, "..");
const bundle = join(root, "crates/queue-gateway/page/libraries.js");
const licence = readFileSync(join(root, "node_modules/lit-html/LICENSE"), "utf8");
const [{ text }] = buildSync({
  entryPoints: [bundle.replace(/js$/, "ts")],
  banner: {
    js: `/* Made by \`npm run bundle\` from libraries.ts. It holds lit-html, under this licence:\n\n${licence}*/`,
  },
  bundle: true,
  format: "esm",
  target: "es2024",
  minify: true,
  keepNames: true,
  lineLimit: 120,
  legalComments: "none",
  write: false,
}).outputFiles;

if (!process.argv.includes("--check")) writeFileSync(bundle, text);
else if (readFileSync(bundle, "utf8") !== text) throw new Error("the page's bundle is stale: run `npm run bundle`");
