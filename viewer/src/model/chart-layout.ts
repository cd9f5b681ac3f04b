// The boxes of a flame chart: one thread's calls in order of time.
import type { Profile, Range, Thread } from "../data/profile";
import { NONE } from "../data/stacks";
import { type CallTree, ROOT } from "./call-tree";
import { type Activity, hasActivity, sampleAfter } from "./selection";

/** One sample, or all those that fit in the narrowest box. The heaviest of them gives `node`. */
export interface Slice {
  readonly from: number;
  to: number;
  node: number;
  nodeWeight: number;
  /** The weight that waited, less that which ran. */
  moreWaiting: number;
  /** Of all its samples. A subtree that holds these two nodes holds every one. */
  lowestNode: number;
  highestNode: number;
}

export interface ChartBox {
  readonly from: number;
  to: number;
  readonly node: number;
  /** It stands for one of several calls that are too short to tell apart. */
  readonly mixed: boolean;
  /** The stretches in which it, or something that it called, was mostly waiting. */
  waits: { readonly from: number; to: number }[] | null;
}

/** Samples come a little late or early. A gap of less than this many periods is not a pause. */
const JITTER_PERIODS = 0.75;
const SLICE_PIXELS = 2;

export function sliceThread(
  profile: Profile,
  tree: CallTree,
  thread: Thread,
  activity: Activity,
  range: Range,
  width: number,
): Slice[] {
  const { start, end, weight, stack, waiting } = profile.samples;
  const sliceMs = ((range.to - range.from) / width) * SLICE_PIXELS;
  const maxGapMs = Math.max(sliceMs, profile.periodMs * JITTER_PERIODS);
  const slices: Slice[] = [];
  let last: Slice | undefined;
  const first = sampleAfter(profile.samples, thread, range.from);
  for (let i = first; i < thread.endSample && start[i] < range.to; i++) {
    const node = tree.nodeOfStack[stack[i]];
    if (node === NONE || !hasActivity(profile.samples, i, activity)) continue;
    if (!last || end[i] - last.from > sliceMs) {
      const from: number = last && start[i] - last.to <= maxGapMs ? last.to : start[i];
      last = { from, to: 0, node, nodeWeight: 0, moreWaiting: 0, lowestNode: node, highestNode: 0 };
      slices.push(last);
    }
    last.to = end[i];
    last.moreWaiting += waiting[i] ? weight[i] : -weight[i];
    last.lowestNode = Math.min(last.lowestNode, node);
    last.highestNode = Math.max(last.highestNode, node);
    if (weight[i] > last.nodeWeight) {
      last.node = node;
      last.nodeWeight = weight[i];
    }
  }
  return slices;
}

function addWait(box: ChartBox, { from, to }: Slice): void {
  const last = box.waits?.at(-1);
  if (last?.to === from) last.to = to;
  else (box.waits ??= []).push({ from, to });
}

/** How long a node's calls ran and waited in a range: from its samples, since slices are coarse. */
export function timeByState(
  { samples }: Profile,
  tree: CallTree,
  thread: Thread,
  activity: Activity,
  { from, to }: Range,
  node: number,
): number[] {
  const { start, end, stack, waiting } = samples;
  const times = [0, 0];
  for (let i = sampleAfter(samples, thread, from); i < thread.endSample && start[i] < to; i++) {
    const leaf = tree.nodeOfStack[stack[i]];
    if (leaf < node || leaf >= node + tree.size[node] || !hasActivity(samples, i, activity))
      continue;
    times[waiting[i]] += Math.min(end[i], to) - Math.max(start[i], from);
  }
  return times;
}

/** The thread's first sample in the range that passes the test, or NONE. */
export function findSample(
  { samples }: Profile,
  thread: Thread,
  range: Range,
  test: (sample: number) => boolean,
): number {
  const first = sampleAfter(samples, thread, range.from);
  for (let i = first; i < thread.endSample && samples.start[i] < range.to; i++) {
    if (test(i)) return i;
  }
  return NONE;
}

/** The boxes of `count` rows from `firstRow`. Row 0 holds the outermost calls. */
export function joinSlices(
  tree: CallTree,
  slices: readonly Slice[],
  firstRow: number,
  count: number,
): ChartBox[][] {
  const rows = Array.from({ length: count }, (): ChartBox[] => []);
  const lowestShown = new Map<number, number>();
  for (const slice of slices) {
    let node = lowestShown.get(slice.node) ?? slice.node;
    while (tree.depth[node] > firstRow + count) node = tree.parent[node];
    lowestShown.set(slice.node, node);
    for (; node !== ROOT && tree.depth[node] > firstRow; node = tree.parent[node]) {
      const row = rows[tree.depth[node] - firstRow - 1];
      const mixed = slice.lowestNode < node || slice.highestNode >= node + tree.size[node];
      let box = row.at(-1);
      if (box?.node !== node || box.mixed !== mixed || box.to !== slice.from) {
        box = { from: slice.from, to: slice.to, node, mixed, waits: null };
        row.push(box);
      }
      box.to = slice.to;
      if (slice.moreWaiting > 0) addWait(box, slice);
    }
  }
  return rows;
}
