// `goal-auditor install pi` of version 0.1.0 wrote this path into users' set-ups, so the file has to stay here.
// The command that it wrote ends with the host's module, which has moved since.
import extension from "../../agents/pi/extension.js";

export default function (pi, launch) {
  extension(pi, { ...launch, command: launch.command.with(-1, "goal_auditor.host.process") });
}
