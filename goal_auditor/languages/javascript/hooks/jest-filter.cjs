// Keeps the focused files among those that jest would have run.
"use strict";
const { files } = JSON.parse(process.env.GOAL_AUDITOR_FOCUS);
const major = parseInt(require(require.resolve("jest/package.json", { paths: [process.argv[1], "."] })).version);

module.exports = (paths) => ({
  filtered: paths.filter((path) => files.includes(path)).map((test) => (major < 30 ? { test } : test)),
});
