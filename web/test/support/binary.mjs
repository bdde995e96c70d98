import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const repository = fileURLToPath(new URL("../../..", import.meta.url));

/** The path of the chatfold command: CHATFOLD_BIN, or else one built now, with a fresh web bundle. */
export function binary() {
  if (!process.env.CHATFOLD_BIN) {
    const path = join(repository, "web/.cache/chatfold");
    execFileSync(process.execPath, ["web/build.mjs"], { cwd: repository, stdio: "inherit" });
    execFileSync("go", ["build", "-o", path, "."], { cwd: repository, stdio: "inherit" });
    process.env.CHATFOLD_BIN = path;
  }
  return process.env.CHATFOLD_BIN;
}
