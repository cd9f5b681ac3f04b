// The rows of the timeline, and how busy each one was over time.
import { type Process, type Profile, type Range, type Thread, threadName } from "../data/profile";
import { captionProcesses } from "./captions";
import { readPattern } from "./pattern";
import { hasActivity, sampleAfter } from "./selection";

export const TRACK_ORDERS = ["start", "running", "name"] as const;
export type TrackOrder = (typeof TRACK_ORDERS)[number];

export interface Track {
  readonly kind: "all" | "process" | "thread";
  /** It is listed under its process. */
  readonly isChild: boolean;
  readonly name: string;
  /** Its pid or tid, in words. */
  readonly id: string;
  /** Its process's title or arguments, unless it is listed under that. */
  readonly caption?: string;
  /** Null for the row of all. */
  readonly process: Process | null;
  readonly threads: readonly number[];
  readonly weight: number;
  readonly runningWeight: number;
  /** The threads of a process that has several. */
  readonly children: readonly Track[];
}

function joinTracks(tracks: readonly Track[]): Pick<Track, "threads" | "weight" | "runningWeight"> {
  return {
    threads: tracks.flatMap(({ threads }) => threads),
    weight: tracks.reduce((sum, { weight }) => sum + weight, 0),
    runningWeight: tracks.reduce((sum, { runningWeight }) => sum + runningWeight, 0),
  };
}

function threadTrack(thread: Thread, index: number): Track {
  const { process, tid, weight, runningWeight } = thread;
  const id = tid ? `tid ${tid}` : "";
  return {
    kind: "thread",
    isChild: true,
    name: threadName(thread),
    id,
    process,
    threads: [index],
    weight,
    runningWeight,
    children: [],
  };
}

function processTrack(process: Process, children: readonly Track[]): Track {
  const { name, pid } = process;
  const own = { kind: "process", isChild: false, id: pid ? `pid ${pid}` : "" } as const;
  const [first] = children;
  if (children.length > 1)
    return { ...own, name: name || "process", process, children, ...joinTracks(children) };
  return first.id === `tid ${pid}`
    ? { ...first, ...own, name: name || first.name }
    : { ...first, isChild: false };
}

/** A track for each process, which is that of its thread if it has only one. */
export function groupTracks({ threads }: Profile): Track[] {
  const groups = new Map<number, { process: Process; children: Track[] }>();
  threads.forEach((thread, index) => {
    const group = groups.get(thread.process.id) ?? { process: thread.process, children: [] };
    groups.set(thread.process.id, group);
    group.children.push(threadTrack(thread, index));
  });
  const captions = captionProcesses(Array.from(groups.values(), ({ process }) => process));
  return Array.from(groups.values(), ({ process, children }, i) => ({
    ...processTrack(process, children),
    caption: captions[i],
  }));
}

export function describeIds({ kind, id, process }: Track): string {
  const pid = kind === "thread" && process?.pid;
  return [id, pid && `pid ${pid}`].filter(Boolean).join(" · ");
}

function describesProgram({ process }: Track, test: (text: string) => boolean): boolean {
  return process !== null && [process.name, process.command, process.title].some(test);
}

/** The processes whose name, command line or title a search matches. */
export function matchProcesses(processes: readonly Track[], search: string): Track[] {
  const pattern = readPattern(search);
  if (!pattern || pattern.kind === "invalid") return [];
  return processes.filter((track) => describesProgram(track, pattern.test));
}

function filterTracks(processes: readonly Track[], filter: string): readonly Track[] {
  const pattern = readPattern(filter);
  if (!pattern) return processes;
  if (pattern.kind === "invalid") return [];
  const isNamed = ({ name, id }: Track): boolean =>
    pattern.test(name) || id === filter.trim() || id.endsWith(` ${filter.trim()}`);
  return processes.flatMap((track) => {
    if (isNamed(track) || describesProgram(track, pattern.test)) return [track];
    const children = track.children.filter(isNamed);
    return children.length > 0 ? [{ ...track, children, ...joinTracks(children) }] : [];
  });
}

function sortTracks(tracks: readonly Track[], order: TrackOrder): readonly Track[] {
  if (order === "start") return tracks;
  if (order === "running") return [...tracks].sort((a, b) => b.runningWeight - a.runningWeight);
  const collator = new Intl.Collator("en", { numeric: true });
  return [...tracks].sort((a, b) => collator.compare(a.name, b.name));
}

/** A row for everything, then each process with its threads. */
export function listTracks(
  processes: readonly Track[],
  filter: string,
  order: TrackOrder,
): Track[] {
  const shown = sortTracks(filterTracks(processes, filter), order);
  const rows = shown.flatMap((track) => [track, ...sortTracks(track.children, order)]);
  if (shown.length < 2) return rows;
  const name = filter.trim() ? "All that match" : "All processes";
  return [
    {
      kind: "all",
      isChild: false,
      name,
      id: "",
      process: null,
      children: [],
      ...joinTracks(shown),
    },
    ...rows,
  ];
}

export function hasJustThreads(track: Track, threads: ReadonlySet<number>): boolean {
  return track.threads.length === threads.size && track.threads.every((it) => threads.has(it));
}

/** For each of equal slices of time, how many threads were in each state, on average. */
export interface Load {
  readonly running: Float32Array;
  readonly waiting: Float32Array;
  /** A part of `waiting`. */
  readonly ready: Float32Array;
}

function emptyLoad(slices: number): Load {
  const [running, waiting, ready] = [0, 0, 0].map(() => new Float32Array(slices));
  return { running, waiting, ready };
}

/** With `stacks`, only the samples of those that it marks count. */
export function measureLoad(
  profile: Profile,
  track: Track,
  { from, to }: Range,
  slices: number,
  stacks?: Uint8Array,
): Load {
  const { samples } = profile;
  const load = emptyLoad(slices);
  const scale = slices / (to - from);
  for (const index of track.threads) {
    const thread = profile.threads[index];
    const first = sampleAfter(samples, thread, from);
    for (let i = first; i < thread.endSample && samples.start[i] < to; i++) {
      if (stacks && !stacks[samples.stack[i]]) continue;
      const amounts = samples.waiting[i] ? load.waiting : load.running;
      const isReady = amounts === load.waiting && hasActivity(samples, i, "ready");
      const left = Math.max(0, (samples.start[i] - from) * scale);
      const right = Math.min(slices, (samples.end[i] - from) * scale);
      for (let slice = Math.floor(left); slice < right; slice++) {
        const amount = Math.min(right, slice + 1) - Math.max(left, slice);
        amounts[slice] += amount;
        if (isReady) load.ready[slice] += amount;
      }
    }
  }
  return load;
}

export function sumLoads(loads: readonly Load[]): Load {
  const { running, waiting, ready } = emptyLoad(loads[0].running.length);
  for (const load of loads) {
    for (let slice = 0; slice < running.length; slice++) {
      running[slice] += load.running[slice];
      waiting[slice] += load.waiting[slice];
      ready[slice] += load.ready[slice];
    }
  }
  return { running, waiting, ready };
}
