// Errors for a connection that has TLS on one side only. `parameter` is the one that turns TLS on and off.
import { MetricError } from "../../contract/index.js";

/** How a client's handshake fails when the server answers it in clear text. */
export const NOT_TLS = /wrong.version.number|packet.length.too.long/i;

// A proxy with nothing behind it hangs up in the same way, so neither of these blames the manifest for certain.

export const handshakeUnfinished = (address: string, parameter: string): MetricError =>
  new MetricError(
    "UNAVAILABLE",
    `the connection to ${address} opened, and the TLS handshake did not finish; ` +
      `if the server has no TLS, turn it off in ${parameter} and remove any ca and cert`,
  );

export const clearTextRefused = (address: string, parameter: string): MetricError =>
  new MetricError(
    "UNAVAILABLE",
    `${address} hung up without an answer; if it requires TLS, turn that on in ${parameter}`,
  );
