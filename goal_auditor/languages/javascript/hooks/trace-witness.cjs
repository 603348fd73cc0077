// Preloaded in a traced run. Says whether the changed code may have run without its markers.
"use strict";
const { openSync, writeSync, readFileSync } = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");
const { Script } = require("vm");

const folder = path.dirname(__dirname);
const { root } = JSON.parse(readFileSync(`${folder}/project.json`, "utf8"));
const BUILT = /(^|\/)(dist|build|out|target|\.next|\.output)\/|bundle|\.min\./;

// Before Node 20.16, a marker in an ES module or under `node -e` has no other way to reach its log.
Object.defineProperty(process, "goalAuditorRequire", { value: (name) => require(name) });

// A marker is silent in a context of its own, which is how people run a browser's script under Node.
let usedAContext = false;
const { runInContext } = Script.prototype;
Script.prototype.runInContext = function (...given) {
  usedAContext = true;
  return runInContext.apply(this, given);
};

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
  } else if (!startsPrograms && !usedAContext && !files.some((file) => file.includes("/node_modules/"))) {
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
