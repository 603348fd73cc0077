// A node:test reporter that records each test. Where the command chose no reporter, it also
// prints what Node would have printed.
"use strict";
const fs = require("fs");
const path = require("path");
const { Readable } = require("stream");
const { fileURLToPath } = require("url");
const reporters = require("node:test/reporters");

const logs = process.env.GOAL_AUDITOR_LOGS;
const focus = JSON.parse(process.env.GOAL_AUDITOR_FOCUS || "null");
const log = logs && fs.openSync(`${logs}/node-test.${process.pid}`, "a");
const open = new Map(); // by file: the names of the suites and tests that have started, outermost first

function record({ type, data }) {
  if (!["test:start", "test:pass", "test:fail"].includes(type)) return;
  const declared = data.file || process.argv[1] || "";
  const file = declared.startsWith("file:") ? fileURLToPath(declared) : declared;
  const names = [...(open.get(file) || []).slice(0, data.nesting), data.name];
  open.set(file, names);
  if (type === "test:start" || (focus && !focus.files.includes(file))) return;

  const { error, duration_ms: ms, type: kind } = data.details;
  const skipped = data.skip !== undefined || data.todo !== undefined;
  if (kind === "suite" && !skipped && (!error || error.failureType === "subtestsFailed")) return;
  const wholeFile = data.nesting === 0 && path.resolve(data.name) === file;
  const cause = (error && error.cause) || error || {};
  const entry = {
    file,
    name: wholeFile ? "" : names.join(" > "),
    title: wholeFile ? "" : data.name,
    outcome: skipped ? "skipped" : type === "test:pass" ? "passed" : "failed",
    message: String(cause.message || (error && error.message) || "").slice(0, 2000),
    trace: String(cause.stack || "").slice(-8000),
    line: data.line,
    seconds: ms / 1000,
  };
  fs.writeSync(log, `${JSON.stringify(entry)}\n`);
}

async function* recorded(events) {
  for await (const event of events) {
    if (log) record(event);
    yield event;
  }
}

module.exports = async function* report(events) {
  const chosen = process.execArgv.some((arg) => /^--test-reporter(=|$)/.test(arg));
  if (chosen) for await (const _ of recorded(events));
  else if (parseInt(process.versions.node) < 23) yield* reporters.tap(recorded(events));
  else yield* Readable.from(recorded(events)).pipe(new reporters.spec());
};
