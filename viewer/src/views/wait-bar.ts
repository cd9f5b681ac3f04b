// The bar under the flame chart: why the chosen moment was a wait, and what ended it.
import { NS_PER_MS, type Profile, type Thread, threadName } from "../data/profile";
import { NONE } from "../data/stacks";
import { WaitKind, type Wakeup } from "../data/waits";
import { type CallTree, ROOT } from "../model/call-tree";
import { memo } from "../model/memo";
import { hasActivity, sampleAfter } from "../model/selection";
import type { Context } from "../ui/context";
import { button, type Child, div, fill, span, titled } from "../ui/dom";
import { formatDuration } from "../ui/format";
import { withinRecording } from "./time-range";

const HINT = "Click a wait to see what ended it.";
const WAKER_NAMES = {
  thread: "a thread that is not in this page",
  timer: "a timer",
  interrupt: "an interrupt",
  "kernel thread": "a kernel thread",
  "another process": "another process",
};

/** From the node itself up to the outermost call. */
function pathOf(tree: CallTree, node: number): number[] {
  const path = [];
  for (; node !== NONE && node !== ROOT; node = tree.parent[node]) path.push(node);
  return path;
}

export class WaitBar {
  readonly element = div("subbar wait-bar");
  /** The wake-up that the user last went to, which the chart marks on its waker's thread. */
  visited: Wakeup | null = null;

  /** `sample` is NONE if no moment is chosen. */
  readonly show = memo((sample: number, tree: CallTree) => {
    const { samples, wakeups } = this.profile;
    const isWait = sample !== NONE && samples.waiting[sample] === 1;
    fill(this.element, ...(isWait ? this.describe(sample, tree) : [span("muted", HINT)]));
    this.element.hidden = !wakeups.areRecorded && (!isWait || samples.waitKind.length === 0);
  });

  constructor(
    private readonly context: Context,
    private readonly profile: Profile,
  ) {
    this.element.ariaLive = "polite";
  }

  private describe(sample: number, tree: CallTree): Child[] {
    const { samples, wakeups, threads } = this.profile;
    if (samples.waitKind[sample] === WaitKind.ready) return ["Ready, and waiting for a processor."];
    if (!hasActivity(samples, sample, "blocked")) return ["Waiting, either blocked or ready."];
    const wakeup = wakeups.of(sample);
    if (!wakeup) return ["Blocked. Its waker was not recorded."];
    const thread = wakeup.thread === NONE ? null : threads[wakeup.thread];
    const waker = thread ? `${threadName(thread)} ${thread.tid}` : WAKER_NAMES[wakeup.waker];
    return [
      span("", `Blocked for ${formatDuration(wakeup.length * NS_PER_MS)}, then woken by ${waker}`),
      thread &&
        button("Go to waker", "Show that thread at the moment of the wake-up", () => {
          this.goTo(wakeup, thread);
        }),
      wakeup.stack !== NONE && this.describeStack(wakeup, tree),
    ];
  }

  /** Leaf first. A thread's kernel frames would hide its own, so only the tooltip has them. */
  private describeStack({ stack, waker }: Wakeup, tree: CallTree): Child {
    const { functions } = this.context.analysis;
    const all = pathOf(tree, tree.nodeOfStack[stack]).map((node) => functions[tree.func[node]]);
    const own = waker === "thread" ? all.filter(({ module }) => module.kind !== "kernel") : [];
    const text = (own.length > 0 ? own : all).map(({ label }) => label).join(" ← ");
    return titled(span("muted waker-stack", text), all.map(({ label }) => label).join("\n"));
  }

  /** A wake-up is too brief to be sampled, so this selects the last call that a sample shares. */
  private goTo(wakeup: Wakeup, thread: Thread): void {
    const { store, analysis } = this.context;
    const { samples } = this.profile;
    const { threads, range, window } = store.state;
    const { tree } = analysis;
    const sample = Math.min(sampleAfter(samples, thread, wakeup.time), thread.endSample - 1);
    const before = samples.start[sample] > wakeup.time && sample > thread.firstSample;
    const nearest = before ? sample - 1 : sample;
    const sampled = new Set(pathOf(tree, tree.nodeOfStack[samples.stack[nearest]]));
    const node = pathOf(tree, tree.nodeOfStack[wakeup.stack]).find((it) => sampled.has(it));
    const shown = range ?? window ?? this.profile.span;
    const half = (shown.to - shown.from) / 2;
    const around = { from: wakeup.time - half, to: wakeup.time + half };
    const time = Math.min(wakeup.time, (samples.start[nearest] + samples.end[nearest]) / 2);
    this.visited = wakeup;
    store.go({
      ...((wakeup.time < shown.from || wakeup.time > shown.to) && {
        range: withinRecording(this.profile, around),
        window: null,
      }),
      threads:
        threads.length === 0 || threads.includes(wakeup.thread)
          ? threads
          : [...threads, wakeup.thread],
      activity: "all",
      chartThread: wakeup.thread,
      func: node === undefined ? NONE : tree.func[node],
      node: null,
      cursor: { time, depth: node === undefined ? 1 : tree.depth[node] },
    });
  }
}
