// The rules in force: those of the last version of --adapter-config that had no error.
import type { Log } from "../../scalers/contract/index.js";
import { describeProblem, isError } from "../../scalers/contract/problem.js";
import { type Clock, sleep } from "../base/clock.js";
import { CHECK_FILES_MS, fingerprintOf, STANDARD_INPUT } from "../sources/manifest-files.js";

import { type AdapterConfig, readAdapterConfig } from "./config.js";

export class RulesFile {
  config: AdapterConfig = { rules: [], externalRules: [] };
  /** Why the file as it is now is not in force. */
  error: string | undefined;
  #fingerprint = "";

  private constructor(
    private readonly file: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** Rejects if the file has an error, since there are no earlier rules to keep. */
  static async open(file: string, warn: (message: string) => void): Promise<RulesFile> {
    const opened = new RulesFile(file, warn);
    await opened.#loadIfChanged();
    if (opened.error) throw new Error(opened.error);
    return opened;
  }

  async follow(clock: Clock, log: Log, stopped: AbortSignal): Promise<void> {
    while (!stopped.aborted && this.file !== STANDARD_INPUT) {
      await sleep(clock, CHECK_FILES_MS, stopped);
      if (!(await this.#loadIfChanged())) continue;
      const { rules, externalRules } = this.config;
      if (this.error) log.warn({ cause: this.error }, "keeping the last good adapter rules");
      else
        log.info({ rules: rules.length, externalRules: externalRules.length }, "reloaded the adapter rules");
    }
  }

  async #loadIfChanged(): Promise<boolean> {
    const fingerprint = await fingerprintOf([this.file]);
    if (fingerprint === this.#fingerprint) return false;
    this.#fingerprint = fingerprint;
    const { config, problems } = await readAdapterConfig(this.file);
    const describe = (found: (typeof problems)[number]): string =>
      `${this.file}${found.line ? `:${found.line}` : ""}: ${describeProblem(found)}`;
    this.error = config ? undefined : problems.filter(isError).map(describe).join("; ");
    if (config) problems.map(describe).forEach(this.warn);
    this.config = config ?? this.config;
    return true;
  }
}
