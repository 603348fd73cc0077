// Preloaded in a traced run. Says whether the changed code may have run without its markers.
"use strict";
const { openSync, writeSync, readFileSync } = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");

const folder = path.dirname(__dirname);
const { root } = JSON.parse(readFileSync(`${folder}/project.json`, "utf8"));
const BUILT = /(^|\/)(dist|build|out|target|\.next|\.output)\/|bundle|\.min\./;

// The debugger lists every script, however it was loaded.
function loadedFiles() {
  const files = [];
  const session = new (require("inspector").Session)();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params: { url } }) => {
    if (url.startsWith("file:")) files.push(fileURLToPath(url));
    else if (url.startsWith("/")) files.push(url);
  });
  session.post("Debugger.enable");
  session.disconnect();
  return files.filter((file) => !file.startsWith(folder) && !path.basename(file).startsWith("["));
}

function finish(log) {
  const startsPrograms = process.moduleLoadList.includes("NativeModule child_process");
  const files = loadedFiles();
  const own = files.filter((file) => file.startsWith(`${root}/`) && !file.includes("/node_modules/"));
  if (own.some((file) => BUILT.test(path.relative(root, file)))) {
    writeSync(log, "copy javascript\n");
  } else if (!startsPrograms && !files.some((file) => file.includes("/node_modules/"))) {
    // The host knows which of these are the project's source, and which were built from it.
    for (const file of own) writeSync(log, `script ${path.relative(root, file)}\n`);
    writeSync(log, "cleared javascript\n");
  }
}

if (require("worker_threads").isMainThread) {
  const log = openSync(`${folder}/log`, "a");
  writeSync(log, "started javascript\n");
  process.on("exit", () => {
    try {
      finish(log);
    } catch (error) {
      // A process that is not cleared counts as unknown.
    }
  });
} else {
  // Its scripts are not listed, so its process is never cleared.
  writeSync(openSync(`${folder}/log`, "a"), "started javascript\n");
}
