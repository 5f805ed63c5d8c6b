// Prints the command that an unpacked bundle and the answers to its form stand for, as worked out
// by the library that Claude Desktop uses.
import { readFileSync } from "node:fs";

import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";

const [extensionPath, answers] = process.argv.slice(2);
const start = await getMcpConfigForManifest({
  manifest: JSON.parse(readFileSync(`${extensionPath}/manifest.json`, "utf8")),
  extensionPath,
  userConfig: JSON.parse(answers),
  systemDirs: {},
  pathSeparator: "/",
});
console.log(JSON.stringify(start));
