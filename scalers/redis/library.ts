// In the bundle, `import()` of a CommonJS package has no named exports. Of this file, it does.
export { createClient, ErrorReply } from "@redis/client";
