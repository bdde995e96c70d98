// Builds the bundle that the server embeds or, with --package, the npm package's dist/.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { brotliCompressSync, brotliDecompressSync } from "node:zlib";
import { build, transformSync } from "esbuild";

const web = fileURLToPath(new URL(".", import.meta.url));
const common = {
  absWorkingDir: web,
  bundle: true,
  metafile: true,
  target: "es2022",
  logLevel: "warning",
  // A chunk's name is a hash of its inputs' paths too, which must not change where node_modules is a link.
  preserveSymlinks: true,
};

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

const worker = await build({ ...common, entryPoints: ["src/client/worker.ts"], minify: true, write: false });
const sources = {
  ...common,
  loader: { ".css": "text" },
  define: { WORKER_SOURCE: JSON.stringify(worker.outputFiles[0].text) },
};

/** Bundles each of `builds`, which are esbuild's options, as ES modules into an emptied `outdir`. */
async function bundle(outdir, ...builds) {
  rmSync(outdir, { recursive: true, force: true });
  const modules = await Promise.all(
    builds.map((options) => build({ ...sources, outdir, format: "esm", splitting: true, ...options })),
  );
  writeFileSync(join(outdir, "licenses.txt"), licenses([worker, ...modules]));
}

/**
 * esbuild cuts a chunk for each set of files that different lazy modules use, and many small chunks compress
 * badly. With this each lazy module of the panel uses all of the panel, which then stays in one piece.
 */
const wholePanel = {
  name: "whole-panel",
  setup({ onResolve, onLoad }) {
    const lazy = new Set();
    onResolve({ filter: /^\./ }, ({ kind, path, resolveDir }) => {
      const isPanels = kind === "dynamic-import" && resolveDir !== join(web, "src/page");
      if (isPanels) lazy.add(join(resolveDir, path));
    });
    onLoad({ filter: /\.ts$/ }, ({ path }) => {
      if (!lazy.has(path)) return undefined;
      const panel = JSON.stringify(join(web, "src/panel/index.ts"));
      return { contents: `import ${panel};${readFileSync(path, "utf8")}`, loader: "ts" };
    });
  },
};

/** To esbuild, Lit's style sheets are mere strings. */
const minifiedStyles = {
  name: "minified-styles",
  setup({ onLoad }) {
    onLoad({ filter: /styles([\\/]\w+)?\.ts$/ }, ({ path }) => {
      const minify = (sheet) => transformSync(sheet, { loader: "css", minify: true }).code.trim();
      return { contents: readFileSync(path, "utf8").replace(/(?<=css`)[^`]+/g, minify), loader: "ts" };
    });
  },
};

function readAll(folder) {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return new Map(names.map((name) => [name, readFileSync(join(folder, name))]));
}

/**
 * Puts a copy at brotli's best level beside each file, which is too slow for a request to wait for. A copy in
 * `former` that still holds is kept, so that the committed bytes do not depend on the version of Node.js.
 */
function addBrotli(folder, former) {
  for (const [name, content] of readAll(folder)) {
    const copy = former.get(`${name}.br`);
    const holds = copy && brotliDecompressSync(copy).equals(content);
    writeFileSync(join(folder, `${name}.br`), holds ? copy : brotliCompressSync(content));
  }
}

async function buildAssets() {
  const outdir = join(web, "../server/internal/assets/static");
  const former = readAll(outdir);
  await bundle(
    outdir,
    {
      entryPoints: { panel: "src/panel/index.ts", list: "src/list/index.ts", page: "src/page/index.ts" },
      minify: true,
      // Each icon and directive has a notice of its own, and that file has them all in full.
      legalComments: "none",
      banner: { js: "/*! See licenses.txt */" },
      plugins: [wholePanel, minifiedStyles],
      alias: {
        entities: "./src/panel/markdown/entities.ts",
        mdurl: "./src/panel/markdown/unused.ts",
        "punycode.js": "./src/panel/markdown/unused.ts",
      },
    },
    // On its own, since sharing with it would cut the elements' first paint into more chunks.
    { entryPoints: { client: "src/client/index.ts" }, minify: true },
    { entryPoints: ["src/page/page.css"], loader: {}, minify: true },
  );
  addBrotli(outdir, former);
}

/** Each entry of the package is a folder under src/. Those that define an element run only in a browser. */
const ENTRIES = ["client", "agent", "langgraph", "react", "assistant-ui", "ai-sdk", "use-stream"];
const ELEMENTS = ["panel", "list"];

function entryPointsOf(folders) {
  return Object.fromEntries(folders.map((folder) => [`${folder}/index`, `src/${folder}/index.ts`]));
}

/** CommonJS has no shared chunks, so the other entries require the client's, and its classes exist once. */
const oneClient = {
  name: "one-client",
  setup({ onResolve }) {
    onResolve({ filter: /^\.\.\/client\/index\.ts$/ }, () => ({
      path: "../client/index.js",
      external: true,
    }));
  },
};

/**
 * LangGraph has classes and types for each module system, and they do not mix. So the package has both too:
 * dist/cjs holds the same declarations under a package.json that makes them CommonJS.
 */
async function buildPackage() {
  const dist = join(web, "dist");
  const cjs = join(dist, "cjs");
  await bundle(dist, { entryPoints: entryPointsOf([...ENTRIES, ...ELEMENTS]), packages: "external" });
  await build({
    ...sources,
    entryPoints: entryPointsOf(ENTRIES),
    outdir: cjs,
    format: "cjs",
    packages: "external",
    plugins: [oneClient],
  });
  writeFileSync(join(cjs, "package.json"), '{ "type": "commonjs" }\n');

  const declarations = ["--noEmit", "false", "--declaration", "--emitDeclarationOnly", "--outDir", cjs];
  execFileSync("npx", ["tsc", ...declarations], { cwd: web, stdio: "inherit" });
  rmSync(join(cjs, "page"), { recursive: true });
  for (const folder of [...ENTRIES, ...ELEMENTS]) {
    cpSync(join(cjs, folder), join(dist, folder), {
      recursive: true,
      filter: (file) => !file.endsWith(".js"),
    });
  }
  // An element needs a bundler, which loads its ES module and so keeps the chunks that load on demand.
  for (const folder of ELEMENTS) {
    writeFileSync(join(cjs, folder, "index.js"), `module.exports = require("../../${folder}/index.js");\n`);
  }
}

await (process.argv.includes("--package") ? buildPackage() : buildAssets());
