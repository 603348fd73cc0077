// Records each test that mocha runs, beside whichever reporter the project chose.
"use strict";
const fs = require("fs");
const path = require("path");

// Bound early, since tests stub these.
const { openSync, writeSync } = fs;
const { stringify } = JSON;
const OUTCOMES = new Map(Object.entries({ pass: "passed", fail: "failed", pending: "skipped" }));

function describe(test) {
  const file = test.file || (test.parent && test.parent.file) || "";
  // A hook that fails takes the rest of its suite with it.
  if (test.type === "hook" || !file) return { file, name: "", title: "" };
  const titles = test.titlePath ? test.titlePath() : [test.parent.fullTitle(), test.title];
  return { file: path.resolve(file), name: titles.filter(Boolean).join(" > "), title: test.title };
}

module.exports = function attach(home, focus, claim) {
  const loaded = require(home);
  const Mocha = loaded.default || loaded;
  const { emit, run } = Mocha.Runner.prototype;
  let log, outermost;
  const write = (entry) => writeSync(log, `${stringify(entry)}\n`);

  function narrow(suite) {
    suite.tests = suite.tests.filter((test) => {
      const { file, name, title } = describe(test);
      const named = !focus.names || focus.names.includes(name) || focus.names.includes(title);
      const wanted = named && focus.files.includes(file);
      if (!wanted) write({ file, name, title, outcome: "listed" });
      return wanted;
    });
    suite.suites.forEach(narrow);
  }

  // The log is opened before the tests are loaded, since loading them may end the process. It is not
  // opened sooner, because this process may only start another that does the work.
  for (const name of ["loadFiles", "loadFilesAsync", "run"].filter((name) => Mocha.prototype[name])) {
    const method = Mocha.prototype[name];
    Mocha.prototype[name] = function (...args) {
      if (!outermost) [outermost, log] = [this, openSync(claim("mocha"), "a")];
      return method.apply(this, args);
    };
  }

  // A runner's suite is the top one only until it starts on those inside.
  let ours;
  function isOutermost(runner) {
    if (!ours && outermost && runner.suite === outermost.suite) ours = runner;
    return runner === ours;
  }

  Mocha.Runner.prototype.run = function (...args) {
    if (focus && isOutermost(this)) narrow(this.suite);
    return run.apply(this, args);
  };

  Mocha.Runner.prototype.emit = function (event, ...args) {
    if (isOutermost(this) && event === "end") write({ finished: true });
    if (this === ours && OUTCOMES.has(event)) {
      const [test, error] = args;
      write({
        ...describe(test),
        outcome: OUTCOMES.get(event),
        message: String((error && error.message) || "").slice(0, 2000),
        trace: String((error && error.stack) || "").slice(-8000),
        seconds: (test.duration || 0) / 1000,
      });
    }
    return emit.call(this, event, ...args);
  };
};
