// pauses.js SECONDS: reads the clock under 60 frames in all, and times its own interruptions. Prints
// the microseconds for which it was held in each 10 ms, and then the date in milliseconds.
const DEPTH = 36; // Node.js has the rest
const LEAST_PAUSE_US = 1.5;
const WINDOW_MS = 10;
const heldUs = new Float64Array(process.argv[2] * 1e3 / WINDOW_MS);

function watch() {
  const start = performance.now();
  for (let before = start, window = 0; window < heldUs.length;) {
    const now = performance.now();
    const pauseUs = (now - before) * 1e3;
    heldUs[window] += pauseUs >= LEAST_PAUSE_US ? pauseUs : 0;
    window = (now - start) / WINDOW_MS | 0;
    before = now;
  }
}

// Each is a function of its own, since a profiler may read a repeated one only once.
const levels = Array.from({ length: DEPTH }, (_, level) =>
  `function level_${level}() { ${level ? `level_${level - 1}` : "watch"}(); }`);
new Function("watch", `${levels.join("\n")} return level_${DEPTH - 1};`)(watch)();

console.log(heldUs.join(" "), Date.now());
