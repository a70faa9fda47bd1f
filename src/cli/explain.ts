import type { Command } from "commander";
import type { ExplainOptions, Link } from "../diagnosis/explain/chain.js";
import { explainObject } from "../diagnosis/explain/index.js";
import { commandWith, flag, group, kedaNamespaceFlag, kubeconfigFlags, outputFlag } from "./flags.js";
import { printJson, printLines } from "./output.js";

function describeLinks(links: readonly Link[]): string[] {
  const row = (state: string, link: string, text: string): string =>
    `  ${state.padEnd(11)}${link.padEnd(13)}${text}`;
  return links.flatMap(({ link, state, details: [first = "", ...rest], remedy }) => [
    row(state === "broken" ? "BROKEN" : state, link, first),
    ...rest.map((detail) => row("", "", detail)),
    // A broken link is the last, and the chain goes on after a warning.
    ...(remedy ? (state === "broken" ? ["", `Remedy: ${remedy}`] : [row("", "", `Remedy: ${remedy}`)]) : []),
  ]);
}

async function explain(text: string, flags: ExplainOptions & { output: string }): Promise<void> {
  const { namesakes, ...explanation } = await explainObject(text, flags);
  const { kind, namespace, name, links } = explanation;
  if (links.some(({ state }) => state === "broken")) process.exitCode = 1;
  if (flags.output === "json") return printJson(explanation);
  const also = namesakes.length > 0 ? ` (there is also ${namesakes.join(", ")})` : "";
  printLines([`${kind} ${namespace}/${name}${also}`, ...describeLinks(links)]);
}

export const explainCommand = (): Command =>
  commandWith(
    "explain",
    "show how an HPA, ScaledObject, ScaledJob or ExternalMetric scales, or what stops it",
    [
      flag("-n, --namespace <name>", "the object's namespace (default: the context's)"),
      ...kubeconfigFlags(),
      outputFlag(),
      ...group("If the server's settings are not the defaults:", [
        flag("--server-namespace <name>", "where Plimsoll runs (default: where the APIService points)"),
        flag("--cluster-object-namespace <name>", "where ClusterTriggerAuthentications' Secrets are"),
        flag("--leader-elect-resource-name <name>", "the name of its Lease"),
        kedaNamespaceFlag(),
      ]),
    ],
  )
    .argument("<name>", "NAME, or KIND/NAME such as hpa/web or deploy/web")
    .action(explain);
