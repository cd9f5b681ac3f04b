// A recording, as src/formats/page/page.c writes it. Times are milliseconds since it began.
import { endOf, type MemoryTrack } from "./memory";
import type { Payload } from "./payload";
import {
  extended,
  type FrameChoice,
  NO_SCRIPT,
  readScriptFrames,
  type ScriptFrames,
} from "./scripts";
import { coverSpans, readSpanTracks, type SpanTrack, type StoredSpanTrack } from "./spans";
import {
  type Func,
  HIDDEN,
  isHidden,
  type Module,
  NONE,
  OUTSIDE,
  readStacks,
  type Stacks,
} from "./stacks";
import { readWakeups, type Wakeups } from "./waits";

export interface Range {
  readonly from: number;
  readonly to: number;
}

export interface Info {
  readonly title: string;
  readonly source: string;
  readonly caveat: string;
  /** What a period counts; "" for nanoseconds. */
  readonly event: string;
  /** Such as "CPU time"; "" if unknown. */
  readonly measure: string;
  /** The names of all that the page has, and which of them this is. */
  readonly series: readonly string[];
  readonly chosenSeries: number;
  /** 0 if unknown, as are the numbers after it. */
  readonly period: number;
  readonly rateHz: number;
  readonly startUnixMs: number;
  readonly durationNs: number;
  readonly cpuNs: number;
  readonly lost: number;
  readonly wall: boolean;
  readonly timed: boolean;
  /** Moments are shown as times of day. */
  readonly byClock: boolean;
  readonly complete: boolean;
  readonly withoutCode: boolean;
  /** The options that left samples or frames out of the page, such as "--focus malloc". */
  readonly filters: string;
}

export interface Process {
  /** Unlike the pid, no other process has it. */
  readonly id: number;
  readonly pid: number;
  readonly name: string;
  /** "" if unknown or left out, as is the title, which it gave itself. */
  readonly command: string;
  readonly title: string;
}

export interface Thread {
  readonly process: Process;
  readonly tid: number;
  readonly name: string;
  /** Its samples: at least one, in order of time. */
  readonly firstSample: number;
  readonly endSample: number;
  readonly weight: number;
  readonly runningWeight: number;
}

/** A sample stands for `weight` periods, from `start` to `end`. A thread's never overlap. */
export interface Samples {
  readonly start: Float64Array;
  readonly end: Float64Array;
  readonly weight: Float64Array;
  readonly stack: Int32Array;
  readonly waiting: Int32Array;
  /** Empty if no wait is known to be blocked or ready. */
  readonly waitKind: Int32Array;
}

export interface SourceFile {
  readonly file: number;
  /** It has one of these two. */
  readonly text?: string;
  readonly absence?: "changed" | "missing" | "denied" | "no file" | "no room";
}

/** The machine code of one real function. */
export interface Routine {
  readonly func: number;
  /** In hexadecimal, since it may not fit in a number. */
  readonly address: string;
  readonly sizes: readonly number[];
  readonly instructions: readonly string[];
  readonly frames: readonly (readonly [frame: number, instruction: number])[];
  /** Where its instructions begin in `Code.places`; absent if it has no lines. */
  readonly firstPlace?: number;
}

export interface Code {
  readonly sources: readonly SourceFile[];
  readonly routines: readonly Routine[];
  /** By location; the file is an index of `strings`. */
  readonly file: Int32Array;
  readonly line: Int32Array;
  /** By frame; the routine is NONE if its code is not in the page. */
  readonly routine: Int32Array;
  readonly instruction: Int32Array;
  /** For each instruction a count, then that many names, files and lines, outermost first. */
  readonly places: () => Int32Array;
}

/** What the switch for the user's own code needs. */
export interface OwnCode {
  /** Whether it is on until the user chooses. */
  readonly usual: boolean;
  /** By function. */
  readonly isOwn: Int32Array;
  /** The number of OUTSIDE. */
  readonly outside: number;
}

export interface Profile {
  readonly info: Info;
  /** The time that one unit of weight stands for; 0 if weights do not count time. */
  readonly periodMs: number;
  readonly hasWaiting: boolean;
  readonly span: Range;
  readonly strings: readonly string[];
  readonly functions: readonly Func[];
  readonly stacks: Stacks;
  readonly threads: readonly Thread[];
  readonly samples: Samples;
  readonly wakeups: Wakeups;
  readonly code: Code;
  readonly memory: readonly MemoryTrack[];
  readonly spanTracks: readonly SpanTrack[];
  /** What those lack; "" if nothing. */
  readonly spanNote: string;
  /** Null unless the page can switch among script frames and native ones. */
  readonly scripts: ScriptFrames | null;
  /** Null if the page has only the user's own code. */
  readonly own: OwnCode | null;
}

interface Header {
  readonly info: Info;
  readonly strings: string[];
  readonly modules: Module[];
  readonly threads: { process: Process; tid: number; name: string; samples: number }[];
  readonly labels: [func: number, label: string][];
  readonly frames?: FrameChoice;
  readonly mine?: boolean;
  readonly memory: MemoryTrack[];
  readonly spanTracks: StoredSpanTrack[];
  readonly spanNote: string;
  readonly sources?: SourceFile[];
  readonly routines?: Routine[];
}

export const NS_PER_MS = 1e6;
const FUNCTION_FIELDS = 5;
const PLACE_FIELDS = 2;
const US_PER_MS = 1000;
const MS_PER_SECOND = 1000;

function readFunctions(payload: Payload, header: Header, stacks: Stacks): Func[] {
  const { strings, modules } = header;
  const labels = new Map(header.labels);
  const [name, fullName, module, file, line] = payload.fields("functions", FUNCTION_FIELDS);
  const real = new Uint8Array(name.length);
  for (const location of stacks.firstLocation.subarray(0, -1)) real[stacks.func[location]] = 1;
  return Array.from(name, (_, i) => ({
    name: strings[name[i]],
    label: labels.get(i)?.replaceAll(".<locals>", "") ?? strings[name[i]],
    fullName: strings[fullName[i] || name[i]],
    module: modules[module[i]],
    file: strings[file[i]],
    line: line[i],
    inlined: !real[i],
  }));
}

function readThreads(header: Header, weights: Float64Array, waiting: Int32Array): Thread[] {
  let endSample = 0;
  return header.threads.map(({ process, tid, name, samples }) => {
    const firstSample = endSample;
    endSample += samples;
    let weight = 0;
    let runningWeight = 0;
    for (let i = firstSample; i < endSample; i++) {
      weight += weights[i];
      if (!waiting[i]) runningWeight += weights[i];
    }
    return { process, tid, name, firstSample, endSample, weight, runningWeight };
  });
}

function readCode(payload: Payload, { sources = [], routines = [] }: Header, stacks: Stacks): Code {
  const fields = payload.fields("places", PLACE_FIELDS);
  // The frames that the page itself has added are in no file.
  const added = new Int32Array(stacks.func.length - fields[0].length);
  const [file, line] = fields.map((column) => extended(column, ...added));
  const routine = new Int32Array(stacks.firstLocation.length).fill(NONE);
  const instruction = new Int32Array(routine.length);
  routines.forEach(({ frames }, index) => {
    for (const [frame, at] of frames) [routine[frame], instruction[frame]] = [index, at];
  });
  let unpacked: Int32Array | undefined;
  const places = (): Int32Array => (unpacked ??= payload.indexes("instruction.places"));
  return { sources, routines, file, line, routine, instruction, places };
}

function readTimes(
  payload: Payload,
  threads: readonly Thread[],
  lengthOf: (sample: number) => number,
): Pick<Samples, "start" | "end"> {
  const end = payload.amounts("sample.stepUs");
  const start = new Float64Array(end.length);
  for (const { firstSample, endSample } of threads) {
    let timeUs = 0;
    for (let i = firstSample; i < endSample; i++) {
      const previous = timeUs / US_PER_MS;
      timeUs += end[i];
      end[i] = timeUs / US_PER_MS;
      start[i] = Math.max(previous, end[i] - lengthOf(i));
    }
  }
  return { start, end };
}

function findSpan(threads: readonly Thread[], { start, end }: Samples): Range {
  let from = Infinity;
  let to = 0;
  for (const { firstSample, endSample } of threads) {
    from = Math.min(from, start[firstSample]);
    to = Math.max(to, end[endSample - 1]);
  }
  return from < to ? { from, to } : { from: 0, to: to + 1 };
}

function readOwnCode(payload: Payload, { mine }: Header, functions: Func[]): OwnCode | null {
  if (mine === undefined) return null;
  const recorded = payload.indexes("function.mine");
  const isOwn = Int32Array.from(functions, (func, i) =>
    func === NO_SCRIPT ? 1 : (recorded.at(i) ?? 0),
  );
  return { usual: mine, isOwn, outside: functions.push(OUTSIDE) - 1 };
}

export function readProfile(payload: Payload): Profile {
  const header = payload.header as Header;
  const { info, strings, memory } = header;
  const periodMs = info.event ? 0 : info.period / NS_PER_MS;
  const recorded = readStacks(payload);
  const functions = readFunctions(payload, header, recorded);
  if (!functions.some(isHidden)) functions.push(HIDDEN);
  const [scripts, stacks] = header.frames
    ? readScriptFrames(payload, header.frames, recorded, functions)
    : [null, recorded];
  const own = readOwnCode(payload, header, functions);
  const weight = payload.amounts("sample.weight");
  const waiting = payload.indexes("sample.waiting");
  const threads = readThreads(header, weight, waiting);
  // A sample that counts events has no length, but it needs one to be drawn.
  const nominalMs = info.rateHz ? MS_PER_SECOND / info.rateHz : 1;
  const samples = {
    ...readTimes(payload, threads, (i) => (periodMs ? weight[i] * periodMs : nominalMs)),
    weight,
    waiting,
    waitKind: payload.indexes("sample.waitKind"),
    stack: payload.indexes("sample.stack"),
  };
  const code = readCode(payload, header, stacks);
  const spanTracks = readSpanTracks(payload, header.spanTracks);
  const sampled = coverSpans(findSpan(threads, samples), spanTracks, info.durationNs / NS_PER_MS);
  // Blocks are live long after their samples, so every series gets the whole of their time.
  const span =
    memory.length > 0 && info.series.length > 1
      ? { from: 0, to: Math.max(sampled.to, ...memory.map(endOf)) }
      : sampled;
  const hasWaiting = waiting.includes(1);
  return {
    info,
    periodMs,
    hasWaiting,
    span,
    strings,
    functions,
    stacks,
    threads,
    samples,
    wakeups: readWakeups(payload),
    code,
    memory,
    spanTracks,
    spanNote: header.spanNote,
    scripts,
    own,
  };
}

export function threadName(thread: Thread): string {
  return thread.name || thread.process.name || "thread";
}
