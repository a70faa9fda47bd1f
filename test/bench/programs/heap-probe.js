// Preloaded into Plimsoll: on SIGUSR2, prints what a full garbage collection leaves.
process.on("SIGUSR2", () => {
  gc();
  const { heapUsed, external } = process.memoryUsage();
  console.log(`heap ${heapUsed + external}`);
});
