// The timeline: how busy each process and thread was. It selects threads and a range of time.
import { NS_PER_MS, type Profile, type Range } from "../data/profile";
import { NONE } from "../data/stacks";
import type { CallTree } from "../model/call-tree";
import { memo } from "../model/memo";
import { clamp, type Motion, move } from "../model/ranges";
import { matchOne, matchPaths, matchStacks } from "../model/search";
import {
  describeIds,
  hasJustThreads,
  listTracks,
  type Load,
  matchProcesses,
  measureLoad,
  sumLoads,
  type Track,
} from "../model/tracks";
import { formatTime } from "../ui/clock";
import type { Context, Part } from "../ui/context";
import { type Child, div } from "../ui/dom";
import { formatCount, formatDuration, formatLoad, formatThreads } from "../ui/format";
import { gestureOf, motionOfKey, watchGestures } from "../ui/gestures";
import { AXIS_HEIGHT, Painter } from "../ui/painter";
import { type Point, Surface } from "../ui/surface";
import { figures, shortened } from "../ui/tooltip";
import { MemoryTracks } from "./memory-tracks";
import { SpanTracks } from "./span-tracks";
import { MIN_RANGE_MS, moveRange, selectRange, withinRecording } from "./time-range";
import { paintLegend, paintLoad, paintTrackLabel, SLICE_PIXELS } from "./timeline-paint";
import { TrackBar } from "./track-bar";

const TRACK_HEIGHT = 24;
const LONE_TRACK_HEIGHT = 40;
const MAX_LABEL_WIDTH = 240;
/** Where processes have command lines to tell them apart. */
const MAX_CAPTIONED_LABEL_WIDTH = 400;
const MAX_LABEL_SHARE = 0.3;
/** With more tracks, the timeline gets controls to filter and sort them. */
const FEW_TRACKS = 8;
const MAX_SUMMED_THREADS = 32;

function describeCommand({ process }: Track): Child[] {
  const lines = process ? [process.command, process.title && `Title: ${process.title}`] : [];
  return lines.map((line) => line !== "" && div("command", shortened(line)));
}

export class Timeline implements Part {
  readonly element: HTMLElement;
  private readonly surface: Surface;
  private readonly bar: TrackBar | null;
  private readonly memory: MemoryTracks | null;
  private readonly spans: SpanTracks | null;
  private readonly maxLabelWidth: number;
  private readonly trackHeight: number;
  /** The range under a drag that has not ended. */
  private dragged: Range | null = null;

  private readonly listTracks = memo(listTracks);
  private readonly matchProcesses = memo(
    (search: string) =>
      new Set(matchProcesses(this.processes, search).map(({ threads }) => threads[0])),
  );
  private readonly markMatches = memo(matchStacks);
  private readonly markFunction = memo((tree: CallTree, func: number) =>
    matchStacks(tree, matchPaths(tree, matchOne(this.profile.functions, func))),
  );
  /** By track: all of its load, and the part that is marked. */
  private readonly loads = new WeakMap<Track, Record<"all" | "marked", typeof measureLoad>>();

  constructor(
    private readonly context: Context,
    private readonly profile: Profile,
    private readonly processes: readonly Track[],
  ) {
    const { store } = context;
    const count = listTracks(processes, "", "start").length;
    this.trackHeight = count === 1 ? LONE_TRACK_HEIGHT : TRACK_HEIGHT;
    const isWide =
      profile.hasWaiting ||
      (processes.length > 1 && profile.threads.some(({ process }) => process.command));
    this.maxLabelWidth = isWide ? MAX_CAPTIONED_LABEL_WIDTH : MAX_LABEL_WIDTH;
    this.surface = new Surface("Timeline", store);
    this.bar = count > FEW_TRACKS ? new TrackBar(store, this.describeCount.bind(this)) : null;
    const box = div("timeline", this.surface.element);
    box.style.setProperty("--full-height", `${AXIS_HEIGHT + count * this.trackHeight}px`);
    this.memory = profile.memory.length > 0 ? new MemoryTracks(context, profile.memory) : null;
    this.spans = profile.spanTracks.length > 0 ? new SpanTracks(context, profile) : null;
    const below = [this.spans, this.memory].map((part) => part?.element ?? null);
    this.element = div("overview", this.bar?.element ?? null, box, ...below);
    box.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.handleKey(event.key))
        event.preventDefault();
    });
    this.watchPointer();
  }

  private watchPointer(): void {
    const { profile } = this;
    const { store, tooltip } = this.context;
    watchGestures(this.surface, {
      hover: (point, event) => {
        this.describe(point, event);
      },
      leave: () => {
        tooltip.hide();
      },
      click: (point, event) => {
        this.click(point, event.ctrlKey || event.metaKey || event.shiftKey);
      },
      doubleClick: () => {
        store.go({ window: store.state.range });
      },
      drag: (start, _, now) => {
        const [from, to] = [start.x, now.x].map((x) => this.timeAt(x)).sort((a, b) => a - b);
        this.dragged = from < to ? { from, to } : null;
        store.redraw();
      },
      drop: () => {
        selectRange(store, profile, this.dragged);
        this.dragged = null;
      },
      move: (motion) => {
        this.moveWindow(motion);
      },
    });
  }

  render(): void {
    const { surface, trackHeight, labelWidth } = this;
    const { colours } = this.context.theme;
    this.bar?.render();
    surface.setContentHeight(AXIS_HEIGHT + this.tracks.length * trackHeight);
    surface.explain(this.tracks.length > 0 ? "" : "No track matches.");
    this.followState();
    const painter = new Painter(surface.begin(colours.page), colours, surface.width);
    const first = Math.floor(surface.scrollTop / trackHeight);
    const end = Math.min(this.tracks.length, first + surface.height / trackHeight + 1);
    for (let index = first; index < end; index++) this.paintTrack(painter, index);
    painter.timeAxis(this.window, labelWidth, this.profile.info);
    painter.rectangle(colours.line, labelWidth - 1, 0, 1, surface.height);
    const { func } = this.context.store.state;
    const marked = this.context.analysis.matches ? "Matched" : func !== NONE && "Selected";
    paintLegend(painter, labelWidth, this.profile, marked);
    this.paintRange(painter);
    const axis = { left: labelWidth, right: surface.width, window: this.window };
    this.spans?.render(axis);
    this.memory?.render(axis);
  }

  /** Selects the track that is `step` rows from the selected one. */
  stepTrack(step: number): void {
    const current = this.tracks.findIndex((track) => this.isWholeSelection(track));
    if (this.tracks.length === 0) return;
    const index = clamp(Math.max(current, 0) + step, 0, this.tracks.length - 1);
    this.selectThreads(this.tracks[index].threads);
  }

  private get tracks(): readonly Track[] {
    const { trackFilter, trackOrder } = this.context.store.state;
    return this.listTracks(this.processes, this.bar ? trackFilter : "", trackOrder);
  }

  private describeCount(): string {
    const count = (tracks: readonly Track[]): number =>
      tracks.filter(({ children, kind }) => kind !== "all" && children.length === 0).length;
    const [shown, all] = [count(this.tracks), this.profile.threads.length];
    return shown < all ? `${formatCount(shown)} of ${formatCount(all)} threads` : "";
  }

  private isMatched({ kind, threads }: Track): boolean {
    return kind !== "all" && this.matchProcesses(this.context.store.state.search).has(threads[0]);
  }

  /** Scrolls to a selection when it is new, or else to the first process that a search matches. */
  private followState(): void {
    const { surface, tracks, trackHeight } = this;
    const { threads, trackFilter, trackOrder, search } = this.context.store.state;
    const chosen = new Set(threads);
    const isChosen = (track: Track): boolean => track.threads.every((it) => chosen.has(it));
    const latest = threads.at(-1) ?? NONE;
    const wanted =
      threads.length > 0
        ? tracks.findIndex((track) => isChosen(track) && track.threads.includes(latest))
        : search
          ? tracks.findIndex((track) => this.isMatched(track))
          : NONE;
    const contents = `${trackOrder} ${trackFilter}`;
    surface.scroller.show({ contents, selection: String(wanted) }, (before) => {
      if (contents !== before?.contents) surface.element.scrollTop = 0;
      if (wanted !== NONE)
        surface.reveal(wanted * trackHeight, AXIS_HEIGHT + (wanted + 1) * trackHeight);
    });
  }

  private get window(): Range {
    return this.context.store.state.window ?? this.profile.span;
  }

  private get labelWidth(): number {
    return Math.round(Math.min(this.maxLabelWidth, this.surface.width * MAX_LABEL_SHARE));
  }

  private timeAt(x: number): number {
    const { from, to } = this.window;
    const share = (x - this.labelWidth) / (this.surface.width - this.labelWidth);
    return from + clamp(share, 0, 1) * (to - from);
  }

  private trackAt({ y }: Point): number {
    const index = Math.floor((y - AXIS_HEIGHT + this.surface.scrollTop) / this.trackHeight);
    return y >= AXIS_HEIGHT && index < this.tracks.length ? index : NONE;
  }

  private load(track: Track, stacks?: Uint8Array): Load {
    const { children } = track;
    // Its threads are likely to be in sight too, so this spares a second pass over their samples.
    if (children.length > 0 && children.length <= MAX_SUMMED_THREADS) {
      return sumLoads(children.map((child) => this.load(child, stacks)));
    }
    const slices = Math.max(1, Math.ceil((this.surface.width - this.labelWidth) / SLICE_PIXELS));
    const measures = this.loads.get(track) ?? { all: memo(measureLoad), marked: memo(measureLoad) };
    this.loads.set(track, measures);
    return measures[stacks ? "marked" : "all"](this.profile, track, this.window, slices, stacks);
  }

  private get markedStacks(): Uint8Array | undefined {
    const { tree, treeMatches } = this.context.analysis;
    const { func } = this.context.store.state;
    if (treeMatches) return this.markMatches(tree, treeMatches.paths);
    return func === NONE ? undefined : this.markFunction(tree, func);
  }

  private paintTrack(painter: Painter, index: number): void {
    const { store, formatWeight } = this.context;
    const { labelWidth, trackHeight: height } = this;
    const track = this.tracks[index];
    const top = AXIS_HEIGHT + index * height - this.surface.scrollTop;
    const area = { left: labelWidth, top, height };
    const chosen = new Set(store.state.threads);
    const selected = track.threads.every((thread) => chosen.has(thread));
    if (selected) painter.rectangle(painter.colours.selection, 0, top, labelWidth, height);
    const { weight, runningWeight } = track;
    const [running, waiting] = [runningWeight, weight - runningWeight].map((it) =>
      it > 0 ? formatWeight(it) : "",
    );
    paintTrackLabel(
      painter,
      { track, isMatched: !track.isChild && this.isMatched(track), running, waiting },
      area,
    );
    const stacks = this.markedStacks;
    paintLoad(painter, track, this.load(track), stacks && this.load(track, stacks), area);
    if (chosen.size > 0 && !selected) {
      painter.rectangle(painter.colours.veil, 0, top, painter.width, height - 1);
    }
  }

  private paintRange(painter: Painter): void {
    const range = this.dragged ?? this.context.store.state.range;
    if (!range) return;
    const { labelWidth, window } = this;
    const { width, height } = this.surface;
    const { colours } = painter;
    const [left, right] = [range.from, range.to].map((time) => {
      const share = clamp((time - window.from) / (window.to - window.from), 0, 1);
      return Math.round(labelWidth + share * (width - labelWidth));
    });
    painter.rectangle(colours.veil, labelWidth, AXIS_HEIGHT, left - labelWidth, height);
    painter.rectangle(colours.veil, right, AXIS_HEIGHT, width - right, height);
    painter.rectangle(colours.accent, left, 0, 1, height);
    painter.rectangle(colours.accent, right - 1, 0, 1, height);
    const text = formatDuration((range.to - range.from) * NS_PER_MS);
    const textWidth = painter.pen.measureText(text).width;
    const band = Math.max(right - left, textWidth + 8);
    const bandLeft = clamp((left + right - band) / 2, labelWidth, width - band);
    painter.rectangle(colours.accent, bandLeft, 0, band, AXIS_HEIGHT - 1);
    painter.text(text, colours.page, bandLeft + (band - textWidth) / 2, AXIS_HEIGHT / 2);
  }

  private describe(point: Point, event: MouseEvent): void {
    const { tooltip, formatWeight } = this.context;
    const index = this.trackAt(point);
    const onGraph = point.x >= this.labelWidth;
    this.surface.canvas.style.cursor = onGraph ? "text" : "pointer";
    if (index === NONE) {
      tooltip.hide();
      return;
    }
    const track = this.tracks[index];
    const { weight, runningWeight } = track;
    const rows = this.profile.hasWaiting
      ? [
          ["Running", formatWeight(runningWeight)],
          ["Waiting", formatWeight(weight - runningWeight)],
        ]
      : [["In all", formatWeight(weight)]];
    if (onGraph) {
      const { running, waiting, ready } = this.load(track);
      const { from, to } = this.window;
      const time = this.timeAt(point.x);
      const slice = Math.floor(((time - from) / (to - from)) * (running.length - 0.001));
      rows.push(["At", formatTime(this.profile.info, time, (to - from) / running.length)]);
      if (this.profile.periodMs) rows.push(["CPU use", formatLoad(running[slice])]);
      if (this.profile.hasWaiting) rows.push(["Threads waiting", formatThreads(waiting[slice])]);
      if (ready[slice] > 0) rows.push(["Of those, ready", formatThreads(ready[slice])]);
    }
    tooltip.show(
      event,
      div("name", track.name),
      div("muted", describeIds(track)),
      ...describeCommand(track),
      figures(rows),
    );
  }

  private isWholeSelection(track: Track): boolean {
    const { threads } = this.context.store.state;
    return threads.length === track.threads.length && hasJustThreads(track, new Set(threads));
  }

  private selectThreads(threads: readonly number[]): void {
    const all = threads.length === this.profile.threads.length;
    this.context.store.go({ threads: all ? [] : threads });
  }

  private click(point: Point, adding: boolean): void {
    const { store } = this.context;
    const { range, threads } = store.state;
    const index = this.trackAt(point);
    const time = this.timeAt(point.x);
    if (range && point.x >= this.labelWidth) {
      if (time < range.from || time > range.to) store.go({ range: null });
    } else if (index !== NONE && adding) {
      const own = this.tracks[index].threads;
      const others = threads.filter((thread) => !own.includes(thread));
      const removing = threads.length - others.length === own.length;
      this.selectThreads(removing ? others : [...others, ...own]);
    } else if (index !== NONE) {
      const track = this.tracks[index];
      this.selectThreads(this.isWholeSelection(track) ? [] : track.threads);
    }
  }

  private moveWindow({ shift, scale, pivot }: Motion): void {
    const { profile, window } = this;
    const time = this.timeAt(pivot * this.surface.width);
    const motion = { shift, scale, pivot: (time - window.from) / (window.to - window.from) };
    const moved = move(window, motion, profile.span, MIN_RANGE_MS);
    this.context.store.go(
      { window: withinRecording(profile, moved) },
      gestureOf("timeline", motion),
    );
  }

  private handleKey(key: string): boolean {
    const { store } = this.context;
    const motion = motionOfKey(key === "ArrowLeft" ? "a" : key === "ArrowRight" ? "d" : key);
    if (motion) moveRange(store, this.profile, motion);
    else if (key === "ArrowUp" || key === "ArrowDown") this.stepTrack(key === "ArrowUp" ? -1 : 1);
    else if (key === "Enter") store.go({ window: store.state.range });
    else return false;
    return true;
  }
}
