declare module "prom-client/lib/metrics/*" {
  export default function register(registry: import("prom-client").Registry, config: object): void;
}
