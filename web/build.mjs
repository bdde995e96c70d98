// Builds the bundle that the server embeds or, with --package, the npm package's dist/.
import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const web = fileURLToPath(new URL(".", import.meta.url));
const common = { absWorkingDir: web, bundle: true, target: "es2022", logLevel: "warning" };

async function workerSource() {
  const { outputFiles } = await build({
    ...common,
    entryPoints: ["src/client/worker.ts"],
    minify: true,
    write: false,
  });
  return outputFiles[0].text;
}

/** Bundles `entries` (output name to source file) as ES modules into an emptied `outdir`. */
async function bundle(entries, outdir, options) {
  rmSync(outdir, { recursive: true, force: true });
  await build({
    ...common,
    entryPoints: Object.fromEntries(
      Object.entries(entries).filter(([, file]) => existsSync(join(web, file))),
    ),
    outdir,
    format: "esm",
    splitting: true,
    define: { WORKER_SOURCE: JSON.stringify(await workerSource()) },
    ...options,
  });
}

async function buildAssets() {
  const entries = { client: "src/client/index.ts", panel: "src/panel/index.ts", page: "src/page/index.ts" };
  const outdir = join(web, "../server/internal/assets/static");
  await bundle(entries, outdir, { minify: true });
  if (existsSync(join(web, "src/page/page.css"))) {
    await build({ ...common, entryPoints: ["src/page/page.css"], outdir, minify: true });
  }
}

async function buildPackage() {
  const entries = ["client", "panel", "langgraph"].map((name) => [`${name}/index`, `src/${name}/index.ts`]);
  await bundle(Object.fromEntries(entries), join(web, "dist"), { packages: "external" });
  const declarations = ["--noEmit", "false", "--declaration", "--emitDeclarationOnly", "--outDir", "dist"];
  execFileSync("npx", ["tsc", ...declarations], { cwd: web, stdio: "inherit" });
}

await (process.argv.includes("--package") ? buildPackage() : buildAssets());
