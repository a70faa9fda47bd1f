// The yardstick: node:https with no routing and no checks, answering every request with the same bytes.
import { createServer } from "node:https";

const { port, cert, key, headers, body } = JSON.parse(process.argv[2]);
createServer({ cert, key }, (_, response) => response.writeHead(200, headers).end(body)).listen(
  port,
  "127.0.0.1",
  () => console.log("listening"),
);
