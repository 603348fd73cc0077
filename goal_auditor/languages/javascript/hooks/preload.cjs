// Loaded by every Node process of a check. Asks jest, vitest and eslint for their machine formats, and
// listens to mocha. A tool that would wait for changes is made to run once.
"use strict";
const fs = require("fs");

const logs = process.env.GOAL_AUDITOR_LOGS;
const focus = JSON.parse(process.env.GOAL_AUDITOR_FOCUS || "null");
const script = process.argv[1] || "";
if (logs) stopWatching();
const args = process.argv.slice(2);
const given = (option) => args.some((arg) => option.test(arg));

function stopWatching() {
  const watcher = /\/(?:\.?bin\/)?_?(jest|vitest|mocha|ava|tap|tsc|tsx|react-scripts|craco)(?:\.[cm]?js|\/dist\/cli\.mjs)?$/;
  const tool = (watcher.exec(script) || [])[1];
  if (!tool || !/\/(?:node_modules|bin)\//.test(script)) return;
  const shortForm = ["vitest", "mocha", "ava", "tap", "tsc"].includes(tool); // jest's -w sets its workers
  const watches = (arg) => /^--watch(?:-?all)?(?:=true)?$/i.test(arg) || (shortForm && arg === "-w");
  const kept = process.argv.slice(2).filter((arg) => !watches(arg));
  if (tool === "vitest" && ["watch", "dev"].includes(kept[0])) kept[0] = "run";
  if (tool === "tsx" && kept[0] === "watch") kept.shift();
  process.argv.splice(2, Infinity, ...kept);
}

function add(...options) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}

// Only the outermost runner gets a log: a run that a test starts is that test's business.
function claim(runner) {
  const log = `${logs}/${runner}.${process.pid}`;
  delete process.env.GOAL_AUDITOR_LOGS;
  fs.writeFileSync(log, "");
  return log;
}

function narrowByName() {
  if (!focus || !focus.names || given(/^(-t|--test-?name-?pattern)/i)) return;
  const escape = (name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/ > /g, "(?: > | )");
  add(`--testNamePattern=(?:^| )(?:${focus.names.map(escape).join("|") || "^"})$`);
}

const tools = {
  jest() {
    if (given(/^--(output-?file|json|version|listTests|showConfig)/i)) return;
    add("--json", `--outputFile=${claim("jest")}`, "--testLocationInResults");
    if (focus && !given(/^--filter/)) add(`--filter=${__dirname}/jest-filter.cjs`);
    narrowByName();
  },
  vitest() {
    if (given(/^(--outputFile(=|$|\.json)|--version|list$|bench$)/)) return;
    if (!given(/^--reporter/)) add("--reporter=default");
    add("--reporter=json", `--outputFile.json=${claim("vitest")}`);
    if (focus) add(...focus.files);
    narrowByName();
  },
  eslint() {
    if (!given(/^(-f|--format|-o|--output-file)/)) add("--format", `${__dirname}/eslint-format.cjs`);
  },
};

const program = /\/node_modules\/(?:\.bin\/|(?:jest|jest-cli|eslint)\/bin\/|vitest\/)(jest|vitest|eslint)(?:\.m?js)?$/;
const started = program.exec(process.argv[1] || "") || /\/bin\/(jest|vitest|eslint)$/.exec(process.argv[1] || "");
if (logs && started) tools[started[1]]();

// These hand their arguments to jest, and add --watch unless they are told not to.
if (logs && /\/(?:react-scripts|react-app-rewired|craco(?:\/dist)?)\/scripts\/test(?:\.js)?$/.test(script)) {
  if (!given(/^--watchAll=false$/)) add("--watchAll=false");
  tools.jest();
}

// yarn puts a `node` of its own first on the PATH of a script, which would pass our shim by.
if (logs && /\/yarn(?:pkg|-[\d.]+)?(?:\.c?js)?$/.test(script) && fs.existsSync(process.env.GOAL_AUDITOR_NODE || "")) {
  process.execPath = process.env.GOAL_AUDITOR_NODE;
}

// Loaders and --parallel run this file again in threads and workers, which report through their parent.
const isMain = require("worker_threads").isMainThread;
// Given an option for Node, mocha starts its command line again in another process.
const mocha = /\/\.?bin\/_?mocha(?:\.js)?$|(?<=\/mocha)\/lib\/cli\/cli\.c?js$/;
if (logs && isMain && mocha.test(process.argv[1] || "")) {
  try {
    require("./mocha.cjs")(fs.realpathSync(process.argv[1]).replace(mocha, ""), focus, claim);
  } catch {
    // Not a mocha that we know. Its run is judged as a whole.
  }
}

// `node --test` starts one process for each file.
if (process.env.NODE_TEST_CONTEXT && logs) {
  delete process.env.GOAL_AUDITOR_LOGS;
  if (focus && !focus.files.includes(process.argv[1])) process.exit(0);
  watchForEarlyExit(process.argv[1]);
}

function watchForEarlyExit(file) {
  if (process.execArgv.includes("--test-force-exit")) return;
  let finished = false;
  process.on("beforeExit", () => (finished = true));
  process.on("exit", (code) => {
    const usesRunner = process.moduleLoadList.includes("NativeModule test");
    if (finished || code !== 0 || !usesRunner) return;
    fs.writeFileSync(`${logs}/node-test.${process.pid}`, JSON.stringify({ exited: file }));
  });
}
