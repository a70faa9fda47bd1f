// Runs one workload and sends its figures to run.ts. On exit, the lab ends whatever the workload started.
process.once("SIGINT", () => process.exit(130));
const { default: measure } = await import(`./workloads/${process.argv[2]}.js`);
process.send(await measure(), () => process.exit());
