// Records what the committed bundles were built from; tests/notebook/test_bundle.py compares it with the sources.
// The bundles themselves cannot be compared, because their chunk hashes vary with the checkout's path.
import { createHash } from "node:crypto";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";

const sources = readdirSync("src", { recursive: true })
  .filter((name) => /\.(ts|css)$/.test(name))
  .map((name) => `src/${name.replaceAll("\\", "/")}`);
const digest = (name) =>
  createHash("sha256").update(readFileSync(name, "utf8").replaceAll("\r\n", "\n")).digest("hex");
const names = ["package.json", "tsconfig.json", ...sources].sort();
const stamp = { version: 1, sha256: Object.fromEntries(names.map((name) => [name, digest(name)])) };
writeFileSync("bundle/sources.json", `${JSON.stringify(stamp, null, 2)}\n`);
