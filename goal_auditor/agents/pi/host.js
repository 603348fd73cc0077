// One host process for one pi session. It is started again if it dies.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { callHost } from "./relay.js";

const STOP_MS = 15_000;

/** The environment that the user started pi with, before any extension could change it. */
function startingEnvironment() {
  try {
    const entries = readFileSync("/proc/self/environ", "utf8").split("\0");
    return Object.fromEntries(entries.filter((entry) => entry.includes("=")).map((entry) => entry.split(/=(.*)/s, 2)));
  } catch {
    return process.env;
  }
}

export class Host {
  #pi;
  #launch;
  #onTool;
  #running;
  #stopped = false;
  /** Called with (result, ctx) for every answer. */
  listeners = [];

  constructor(pi, launch, onTool) {
    this.#pi = pi;
    this.#launch = launch;
    this.#onTool = onTool;
  }

  async start(ctx) {
    if (this.#stopped) throw new Error("The session has ended.");
    return (this.#running ??= this.#spawn(ctx)).ready;
  }

  /** Rejects with the host's own message when it refuses. Aborting `signal` stops the host's work too. */
  async call(ctx, tool, args, { signal, onEvent } = {}) {
    const { socket, token } = await this.start(ctx);
    const { provider, id } = ctx.model ?? {};
    const caller = { call: randomUUID(), token, provider, model_id: id, thinking_level: this.#pi.getThinkingLevel() };
    let result;
    try {
      result = await callHost(socket, tool, { ...args, caller }, { signal, onEvent });
    } catch (error) {
      if (!signal?.aborted) throw error;
      await callHost(socket, "cancel", { call: caller.call });
      throw new Error("Cancelled. Nothing was approved.");
    }
    for (const listener of this.listeners) listener(result, ctx);
    if (result.error) throw new Error(result.text);
    return result;
  }

  async stop() {
    this.#stopped = true;
    if (!this.#running) return;
    const { child, ended } = this.#running;
    child.stdin.end();
    const timer = setTimeout(() => child.kill("SIGKILL"), STOP_MS);
    await ended;
    clearTimeout(timer);
  }

  #spawn(ctx) {
    const [program, ...words] = this.#launch.command;
    const env = { ...startingEnvironment(), ...this.#launch.env };
    const child = spawn(program, words, { cwd: "/", env, detached: true });
    let complaint = "";
    child.stderr.on("data", (chunk) => (complaint = (complaint + chunk).slice(-400)));
    child.stdin.on("error", () => {});
    child.stdin.write(`${JSON.stringify({ cwd: ctx.cwd, pi_session: ctx.sessionManager.getSessionId() })}\n`);
    const ended = new Promise((resolve) => {
      child.on("error", (error) => resolve(error.message));
      child.on("exit", () => resolve(complaint.trim() || "it exited"));
    }).finally(() => (this.#running = undefined));
    const ready = new Promise((resolve, reject) => {
      createInterface({ input: child.stdout }).once("line", resolve);
      ended.then((why) => reject(new Error(`goal-auditor did not start (${why}). Run \`goal-auditor install pi\` again.`)));
    }).then((line) => {
      const greeting = JSON.parse(line);
      if (greeting.error) throw new Error(`goal-auditor did not start. ${greeting.error}`);
      if (!this.#stopped) greeting.tools.forEach(this.#onTool);
      return greeting;
    });
    return { child, ended, ready };
  }
}
