// Compiles a function, runs it for a while, and has it collected. The next one often gets the same
// addresses for its closure and its bytecode. Each calls only the lasting function of its own number.
const vm = require("vm");

const lasting = Array.from({ length: 10 }, (_, kind) => vm.runInThisContext(`
  (function lasting${kind}(count) {
    let sum = 0;
    for (let i = 0; i < count; i++) sum = (sum + i * i) | 0;
    return sum;
  })`));
for (const leaf of lasting)
  for (let i = 0; i < 30; i++) leaf(5e4);
const relays = lasting.map(leaf => function relay(count) { return leaf(count) + 1; });

function runOnce(round) {
  const kind = round % lasting.length;
  vm.runInThisContext(`(function reloaded${kind}(relay) {
    relay(2e7);
    for (let i = 0; i < 20; i++) relay(3e5);
  }) // ${1e6 + round}`)(relays[kind]);
}

for (let round = 0; process.cpuUsage().user < 4e6; round++) {
  runOnce(round);
  gc();
  gc();
}
