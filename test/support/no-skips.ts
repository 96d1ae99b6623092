/** With BERTH_NO_SKIPS set, as in CI, a skipped test fails the run. */
export default class NoSkips {
  onTestRunEnd(modules) {
    const skipped = modules.flatMap((module) => [...module.children.allTests("skipped")]);
    if (!process.env.BERTH_NO_SKIPS || skipped.length === 0) return;
    console.error(`${skipped.length} tests were skipped, the first being: ${skipped[0].fullName}`);
    process.exitCode = 1;
  }
}
