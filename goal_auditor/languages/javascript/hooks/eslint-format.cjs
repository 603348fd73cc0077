// Prints eslint's result objects one to a line, as compilers do.
"use strict";

module.exports = (results) =>
  results
    .flatMap(({ filePath, messages }) =>
      messages.map(({ line = 1, column = 1, severity, message, ruleId }) => {
        const level = severity === 2 ? "error" : "warning";
        return `${filePath}:${line}:${column}: ${level}: ${message}${ruleId ? ` (${ruleId})` : ""}`;
      }),
    )
    .join("\n");
