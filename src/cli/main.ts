#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { messageOf } from "../../scalers/contract/errors.js";
import { UsageError } from "../base/usage-error.js";
import { version } from "../version.js";

const USAGE_ERROR = 2;

const COMMANDS = new Map([
  ["serve", async () => (await import("./serve.js")).serveCommand()],
  ["query", async () => (await import("./query.js")).queryCommand()],
  ["check", async () => (await import("./check.js")).checkCommand()],
  ["explain", async () => (await import("./explain.js")).explainCommand()],
  ["status", async () => (await import("./fleet.js")).statusCommand()],
  ["history", async () => (await import("./fleet.js")).historyCommand()],
  ["replay", async () => (await import("./replay.js")).replayCommand()],
]);

// The SDK is bundled, so its notice about future releases would only break up the JSON log.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

const program = new Command("plimsoll")
  .description(
    "An external metrics API server for Kubernetes that also runs KEDA's ScaledObjects and ScaledJobs.",
  )
  .version(version)
  .exitOverride();
// Only the command that is named is loaded, so that `serve` carries none of the others' code.
const named = COMMANDS.get(process.argv[2] ?? "");
for (const load of named ? [named] : COMMANDS.values()) program.addCommand((await load()).exitOverride());

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : USAGE_ERROR;
  } else {
    console.error(`error: ${messageOf(error)}`);
    process.exitCode = [error, (error as Error)?.cause].some((each) => each instanceof UsageError)
      ? USAGE_ERROR
      : 1;
  }
}
// A library's idle socket or timer must not keep the process alive, but piped output must be written first.
process.stdout.write("", () => process.exit());
