// Which samples the timeline has selected.
import type { Profile, Range, Samples, Thread } from "../data/profile";
import { WaitKind } from "../data/waits";
import { zeros } from "./memo";
import type { StackWeights } from "./weights";

export const ACTIVITIES = ["all", "running", "waiting", "blocked", "ready"] as const;
export type Activity = (typeof ACTIVITIES)[number];

/** Times are binary fractions, so the end of a period can seem to fall just after its moment. */
const TIME_PRECISION_MS = 1e-7;

export function hasActivity(samples: Samples, sample: number, activity: Activity): boolean {
  if (activity === "all") return true;
  if (activity === "running" || activity === "waiting")
    return (activity === "waiting") === (samples.waiting[sample] === 1);
  const kind = samples.waitKind.at(sample);
  if (activity === "ready") return kind === WaitKind.ready;
  return kind === WaitKind.blocked || kind === WaitKind.blockedOrWoken;
}

/** The thread's first sample that ends after `time`, or its `endSample`. */
export function sampleAfter({ end }: Samples, thread: Thread, time: number): number {
  let low = thread.firstSample;
  let high = thread.endSample;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (end[middle] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The whole periods of a sample that are over by `time`. So a range takes its part of a wait. */
function periodsBy({ samples, periodMs }: Profile, sample: number, time: number): number {
  const { start, end, weight } = samples;
  if (time >= end[sample]) return weight[sample];
  // A sample of events belongs to its moment, whatever length it is drawn with.
  if (time <= start[sample] || !periodMs) return 0;
  const elapsed = time - start[sample] + TIME_PRECISION_MS;
  return Math.floor((weight[sample] * elapsed) / (end[sample] - start[sample]));
}

/** No indexes at all mean every thread. */
export function selectedThreads({ threads }: Profile, indexes: readonly number[]): Thread[] {
  return indexes.length ? indexes.map((index) => threads[index]) : [...threads];
}

/** The hottest loop of the viewer, so it has nothing in it that it can do without. */
function addWhole(samples: Samples, first: number, end: number, into: Float64Array): void {
  const { stack, weight } = samples;
  for (let i = first; i < end; i++) into[stack[i]] += weight[i];
}

/** `into` has the sums for running, then those for waiting. */
function addByState(samples: Samples, first: number, end: number, into: Float64Array[]): void {
  const { stack, weight, waiting } = samples;
  for (let i = first; i < end; i++) into[waiting[i]][stack[i]] += weight[i];
}

function addWith(
  samples: Samples,
  first: number,
  end: number,
  activity: Activity,
  into: Float64Array,
): void {
  const { stack, weight } = samples;
  for (let i = first; i < end; i++) {
    if (hasActivity(samples, i, activity)) into[stack[i]] += weight[i];
  }
}

/** The second weight is the part spent waiting. */
export function weighSelection(
  replaced: StackWeights | undefined,
  profile: Profile,
  threads: readonly number[],
  range: Range | null,
  activity: Activity,
): StackWeights {
  const { samples } = profile;
  // A range leaves out the moment at which it starts, unless that is the start of the recording.
  const from = range && range.from > 0 ? range.from : -Infinity;
  const to = range?.to ?? Infinity;
  const running = zeros(profile.stacks.parent.length, replaced?.main);
  const spare = replaced?.second === running ? null : replaced?.second;
  const waiting = profile.hasWaiting ? zeros(running.length, spare) : null;
  const sums = [running, waiting ?? running];
  const isKindOfWait = activity === "blocked" || activity === "ready";
  for (const thread of selectedThreads(profile, threads)) {
    const first = sampleAfter(samples, thread, from);
    const last = Math.min(sampleAfter(samples, thread, to), thread.endSample - 1);
    if (first > last) continue;
    for (const edge of new Set([first, last])) {
      const part = periodsBy(profile, edge, to) - periodsBy(profile, edge, from);
      if (hasActivity(samples, edge, activity))
        sums[samples.waiting[edge]][samples.stack[edge]] += part;
    }
    if (isKindOfWait) addWith(samples, first + 1, last, activity, sums[1]);
    else if (waiting) addByState(samples, first + 1, last, sums);
    else addWhole(samples, first + 1, last, running);
  }
  if (activity === "waiting" || isKindOfWait)
    return { main: waiting ?? running.fill(0), second: waiting };
  if (activity === "running" || !waiting) return { main: running, second: null };
  for (let stack = 0; stack < running.length; stack++) running[stack] += waiting[stack];
  return { main: running, second: waiting };
}
