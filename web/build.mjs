// Builds the bundle that the server embeds or, with --package, the npm package's dist/.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const web = fileURLToPath(new URL(".", import.meta.url));
const common = { absWorkingDir: web, bundle: true, metafile: true, target: "es2022", logLevel: "warning" };

/** The licences of the packages whose code is in these builds, which must travel with that code. */
function licenses(builds) {
  const inputs = builds.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const folders = inputs.flatMap((input) => input.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []);
  return [...new Set(folders)]
    .sort()
    .flatMap((folder) => {
      const read = (file) => readFileSync(join(web, folder, file), "utf8").replaceAll("\r\n", "\n");
      const { name, version, license } = JSON.parse(read("package.json"));
      const files = readdirSync(join(web, folder)).filter((file) => /^licen[cs]e/i.test(file));
      return [`==== ${name} ${version} (${license})\n`, ...files.sort().map(read)];
    })
    .join("\n");
}

/** Bundles `entryPoints` (output name to source file) as ES modules into an emptied `outdir`. */
async function bundle(entryPoints, outdir, options) {
  rmSync(outdir, { recursive: true, force: true });
  const worker = await build({
    ...common,
    entryPoints: ["src/client/worker.ts"],
    minify: true,
    write: false,
  });
  const modules = await build({
    ...common,
    entryPoints,
    outdir,
    format: "esm",
    splitting: true,
    loader: { ".css": "text" },
    define: { WORKER_SOURCE: JSON.stringify(worker.outputFiles[0].text) },
    ...options,
  });
  writeFileSync(join(outdir, "licenses.txt"), licenses([worker, modules]));
}

async function buildAssets() {
  const entries = { client: "src/client/index.ts", panel: "src/panel/index.ts", page: "src/page/index.ts" };
  const outdir = join(web, "../server/internal/assets/static");
  await bundle(entries, outdir, { minify: true, alias: { entities: "./src/panel/markdown/entities.ts" } });
  await build({ ...common, entryPoints: ["src/page/page.css"], outdir, minify: true });
}

async function buildPackage() {
  const entries = ["client", "panel", "langgraph"].map((name) => [`${name}/index`, `src/${name}/index.ts`]);
  await bundle(Object.fromEntries(entries), join(web, "dist"), { packages: "external" });
  const declarations = ["--noEmit", "false", "--declaration", "--emitDeclarationOnly", "--outDir", "dist"];
  execFileSync("npx", ["tsc", ...declarations], { cwd: web, stdio: "inherit" });
}

await (process.argv.includes("--package") ? buildPackage() : buildAssets());
