// Nearly all of `drive`'s time is in the write barriers of `stores`, which TurboFan inlines. Their
// slow paths lie at the end of `drive`'s code, where no source position covers them.
const old = { a: null, b: null, c: null };
gc();
gc();

function stores(holder, value) { holder.a = value; holder.b = value; holder.c = value; }
function young(i) { return { i }; }
function outer(holder, value) { stores(holder, value); return young(1).i; }

function drive() {
  const value = young(0);
  for (let i = 0; i < 1e4; i++) outer(old, value);
}

while (process.cpuUsage().user < 3e5) drive();
