// The flame chart: one thread's calls in order of time, over the selected range.
import { NS_PER_MS, type Profile, type Range, type Thread, threadName } from "../data/profile";
import { NONE } from "../data/stacks";
import type { CallTree } from "../model/call-tree";
import {
  type ChartBox,
  findSample,
  joinSlices,
  type Slice,
  sliceThread,
  timeByState,
} from "../model/chart-layout";
import { memo } from "../model/memo";
import { clamp, type Motion } from "../model/ranges";
import { matchOne, matchPaths } from "../model/search";
import { type Activity, hasActivity, selectedThreads } from "../model/selection";
import { formatTime } from "../ui/clock";
import { type Context, NOTHING_SELECTED, type View } from "../ui/context";
import { Choice, div, span } from "../ui/dom";
import { formatDuration } from "../ui/format";
import { motionOfKey, watchGestures } from "../ui/gestures";
import { AXIS_HEIGHT, type Box, Painter, ROW_HEIGHT } from "../ui/painter";
import type { Palette } from "../ui/palette";
import { type Point, Surface } from "../ui/surface";
import { figures, functionHeading } from "../ui/tooltip";
import { moveRange, selectRange } from "./time-range";
import { WaitBar } from "./wait-bar";

export class FlameChart implements View {
  readonly id = "chart";
  readonly title = "Flame chart";
  readonly invertible = false;
  readonly element: HTMLElement;
  readonly keyTarget: HTMLElement;
  private readonly surface: Surface;
  private readonly threadChoice: Choice;
  private readonly waitBar: WaitBar;

  private readonly slice = memo(sliceThread);
  private readonly join = memo(joinSlices);
  private readonly listThreads = memo((indexes: readonly number[]) =>
    selectedThreads(this.profile, indexes).sort((a, b) => b.runningWeight - a.runningWeight),
  );

  /** Those that have samples in the range; the ones that ran there come first. */
  private readonly listActive = memo(
    (threads: readonly Thread[], tree: CallTree, range: Range, activity: Activity) => {
      const { samples } = this.profile;
      const has = (wanted: Activity) => (thread: Thread) =>
        findSample(
          this.profile,
          thread,
          range,
          (i) => tree.nodeOfStack[samples.stack[i]] !== NONE && hasActivity(samples, i, wanted),
        ) !== NONE;
      const active = threads.filter(has(activity));
      return new Set([...active.filter(has("running")), ...active]);
    },
  );

  constructor(
    private readonly context: Context,
    private readonly profile: Profile,
    private readonly palette: Palette,
  ) {
    const { store, tooltip } = context;
    this.surface = new Surface("Flame chart", store);
    this.keyTarget = this.surface.element;
    this.threadChoice = new Choice("Thread", (index) => {
      store.go({ chartThread: profile.threads.indexOf(this.threads[index]) });
    });
    const hint = span("muted hint", "Double-click to zoom in. Ctrl+wheel zooms, dragging pans.");
    const bar = div("subbar", this.threadChoice.element, hint);
    this.waitBar = new WaitBar(context, profile);
    this.element = div("stack", bar, this.surface.element, this.waitBar.element);
    watchGestures(this.surface, {
      hover: (point, event) => {
        this.describe(this.boxAt(point), event);
      },
      leave: () => {
        tooltip.hide();
      },
      click: (point) => {
        this.select(this.boxAt(point), this.timeAt(point.x));
      },
      doubleClick: (point) => {
        this.zoomTo(this.boxAt(point) ?? null);
      },
      drag: (_, last, now) => {
        this.surface.element.scrollTop += last.y - now.y;
        this.move({ shift: (last.x - now.x) / this.surface.width, scale: 1, pivot: 0 });
      },
      drop: store.endGesture.bind(store),
      move: (motion) => {
        this.move(motion);
      },
    });
  }

  render(): void {
    const { surface, threads, thread, active } = this;
    const { theme, analysis, formatWeight } = this.context;
    const labels = threads.map((it) => {
      const amount = active.has(it) ? `${formatWeight(it.weight)} in all` : "none in this range";
      return `${threadName(it)} ${it.tid} · ${amount}`;
    });
    this.threadChoice.show(labels, thread ? threads.indexOf(thread) : NONE);
    this.waitBar.show(this.sampleAtCursor, analysis.tree);
    const { depth } = analysis.tree;
    const rowCount = this.slices.reduce((most, { node }) => Math.max(most, depth[node]), 0);
    surface.setContentHeight(AXIS_HEIGHT + (rowCount + 1) * ROW_HEIGHT);
    const { cursor } = this.context.store.state;
    surface.scroller.show(
      { contents: "", selection: `${cursor?.time ?? ""} ${cursor?.depth ?? ""}` },
      () => {
        if (cursor)
          surface.reveal((cursor.depth - 1) * ROW_HEIGHT, cursor.depth * ROW_HEIGHT + AXIS_HEIGHT);
      },
    );
    const absent = active.size > 0 ? "This thread has no samples in this range." : NOTHING_SELECTED;
    surface.explain(rowCount > 0 ? "" : absent);
    const painter = new Painter(surface.begin(theme.colours.page), theme.colours, surface.width);
    this.paintRows(painter);
    const chosen = this.chosenBox ?? this.chosenSample;
    if (chosen) painter.outline(this.placer()(chosen), theme.colours.text);
    this.paintWakeup(painter);
    painter.timeAxis(this.range, 0, this.profile.info);
  }

  handleKey({ key }: KeyboardEvent): boolean {
    const motion = motionOfKey(key);
    if (motion) this.move(motion);
    else if (key.startsWith("Arrow")) this.step(key);
    else if (key === "Enter" && (this.chosenBox ?? this.chosenSample))
      this.zoomTo(this.chosenBox ?? this.chosenSample ?? null);
    else return false;
    return true;
  }

  /** Goes to the function's first call in the range, on this thread if it has one. */
  revealSelection(): void {
    const { profile, range } = this;
    const { store, analysis } = this.context;
    const { tree, functions } = analysis;
    const { func, activity } = store.state;
    const { stack, start, end } = profile.samples;
    const paths = matchPaths(tree, matchOne(functions, func));
    const holdsIt = (i: number): boolean =>
      paths[tree.nodeOfStack[stack[i]]] === 1 && hasActivity(profile.samples, i, activity);
    for (const thread of this.thread ? [this.thread, ...this.active] : []) {
      const sample = findSample(profile, thread, range, holdsIt);
      if (sample === NONE) continue;
      let node = tree.nodeOfStack[stack[sample]];
      while (tree.func[node] !== func) node = tree.parent[node];
      const time = (Math.max(start[sample], range.from) + Math.min(end[sample], range.to)) / 2;
      store.adjust({
        chartThread: profile.threads.indexOf(thread),
        cursor: { time, depth: tree.depth[node] },
      });
      return;
    }
  }

  private get threads(): readonly Thread[] {
    return this.listThreads(this.context.store.state.threads);
  }

  private get active(): ReadonlySet<Thread> {
    const { analysis, store } = this.context;
    return this.listActive(this.threads, analysis.tree, this.range, store.state.activity);
  }

  /** A chosen one stays through its pauses, but not before its start or after its end. */
  private get thread(): Thread | undefined {
    const { threads, samples } = this.profile;
    const { from, to } = this.range;
    const chosen = threads[this.context.store.state.chartThread];
    const isAlive =
      this.threads.includes(chosen) &&
      samples.start[chosen.firstSample] < to &&
      samples.end[chosen.endSample - 1] > from;
    return isAlive ? chosen : ([...this.active].at(0) ?? this.threads.at(0));
  }

  private get range(): Range {
    const { range, window } = this.context.store.state;
    return range ?? window ?? this.profile.span;
  }

  private get slices(): readonly Slice[] {
    const { profile, thread, range, surface } = this;
    const { analysis, store } = this.context;
    if (!thread) return [];
    return this.slice(profile, analysis.tree, thread, store.state.activity, range, surface.width);
  }

  private get firstRow(): number {
    return Math.floor(this.surface.scrollTop / ROW_HEIGHT);
  }

  private get rowsInSight(): ChartBox[][] {
    const count = Math.ceil(this.surface.height / ROW_HEIGHT) + 1;
    return this.join(this.context.analysis.tree, this.slices, this.firstRow, count);
  }

  private row(depth: number): ChartBox[] {
    const inSight = depth > this.firstRow && this.rowsInSight.at(depth - 1 - this.firstRow);
    if (inSight) return inSight;
    return depth > 0 ? joinSlices(this.context.analysis.tree, this.slices, depth - 1, 1)[0] : [];
  }

  private findBox(time: number, depth: number): ChartBox | undefined {
    return this.row(depth).find(({ from, to }) => time >= from && time < to);
  }

  private get chosenBox(): ChartBox | undefined {
    const { analysis, store } = this.context;
    const { cursor, func } = store.state;
    const box = cursor && this.findBox(cursor.time, cursor.depth);
    return box && analysis.tree.func[box.node] === func ? box : undefined;
  }

  /** NONE unless a call is chosen. */
  private get sampleAtCursor(): number {
    const { profile, thread } = this;
    const { cursor, func } = this.context.store.state;
    if (!cursor || !thread || func === NONE) return NONE;
    return findSample(profile, thread, { from: cursor.time, to: cursor.time }, () => true);
  }

  /** Stands for the chosen call while that is too short to have a box. */
  private get chosenSample(): ChartBox | undefined {
    const { profile, sampleAtCursor: sample } = this;
    const { tree } = this.context.analysis;
    const { cursor, func } = this.context.store.state;
    if (!cursor || sample === NONE) return undefined;
    const { stack, start, end } = profile.samples;
    let node = tree.nodeOfStack[stack[sample]];
    while (tree.depth[node] > cursor.depth) node = tree.parent[node];
    if (tree.func[node] !== func) return undefined;
    return { from: start[sample], to: end[sample], node, mixed: false, waits: null };
  }

  private boxAt({ x, y }: Point): ChartBox | undefined {
    if (y < AXIS_HEIGHT) return undefined;
    const row = Math.floor((y - AXIS_HEIGHT + this.surface.scrollTop) / ROW_HEIGHT);
    return this.findBox(this.timeAt(x), row + 1);
  }

  private timeAt(x: number): number {
    const { from, to } = this.range;
    return from + (x / this.surface.width) * (to - from);
  }

  private placer(): (box: ChartBox) => Box {
    const { from, to } = this.range;
    const { width, scrollTop } = this.surface;
    const { depth } = this.context.analysis.tree;
    const scale = width / (to - from);
    return (box) => ({
      left: (box.from - from) * scale,
      right: (box.to - from) * scale,
      top: AXIS_HEIGHT + (depth[box.node] - 1) * ROW_HEIGHT - scrollTop,
    });
  }

  private paintRows(painter: Painter): void {
    const { tree, matches, functions } = this.context.analysis;
    const place = this.placer();
    const { from, to } = this.range;
    const scale = painter.width / (to - from);
    for (const chartBox of this.rowsInSight.flat()) {
      const box = place(chartBox);
      const func = tree.func[chartBox.node];
      const matched = matches?.[func];
      painter.box(box, matched ? painter.colours.match : this.palette.colour(func));
      for (const wait of chartBox.waits ?? []) {
        painter.waiting(box, (wait.from - from) * scale, (wait.to - from) * scale, matched === 1);
      }
      if (matches && !matched) painter.veil(box);
      if (!chartBox.mixed) painter.label(box, functions[func].label);
    }
  }

  /** A line at the wake-up that ended the chosen wait, or that the user has gone to. */
  private paintWakeup(painter: Painter): void {
    const { profile, sampleAtCursor: sample } = this;
    const { visited } = this.waitBar;
    const ending = sample === NONE ? null : profile.wakeups.of(sample);
    const wakeup =
      ending ?? (visited && profile.threads[visited.thread] === this.thread && visited);
    if (!wakeup) return;
    const { from, to } = this.range;
    const x = Math.round(((wakeup.time - from) / (to - from)) * painter.width);
    painter.rectangle(painter.colours.accent, x - 1, AXIS_HEIGHT, 2, this.surface.height);
  }

  private describe(box: ChartBox | undefined, event: MouseEvent): void {
    const { analysis, tooltip } = this.context;
    if (!box) {
      tooltip.hide();
      return;
    }
    const { from, to } = this.range;
    const cut = box.from <= from || box.to >= to;
    const shown = { from: Math.max(box.from, from), to: Math.min(box.to, to) };
    const length = formatDuration((shown.to - shown.from) * NS_PER_MS);
    const { thread, profile } = this;
    const { activity } = this.context.store.state;
    const [ran, waited] =
      thread && profile.hasWaiting
        ? timeByState(profile, analysis.tree, thread, activity, shown, box.node)
        : [1, 0];
    const onlyWaited = ran === 0;
    const rows = [
      ["From", formatTime(profile.info, shown.from, (to - from) / this.surface.width)],
      [onlyWaited ? "Waiting for" : "For", cut ? `${length} of this range` : length],
    ];
    if (waited > 0 && !onlyWaited)
      rows.push(["Of that, waiting", formatDuration(waited * NS_PER_MS)]);
    tooltip.show(
      event,
      ...functionHeading(analysis.functions[analysis.tree.func[box.node]]),
      box.mixed ? div("muted", "One of several calls here: zoom in to part them.") : figures(rows),
    );
  }

  private select(box: ChartBox | undefined, time?: number): void {
    const { analysis, store } = this.context;
    if (!box) {
      store.adjust({ func: NONE, node: null });
      return;
    }
    const depth = analysis.tree.depth[box.node];
    const { from, to } = this.range;
    const cursor = { time: time ?? (Math.max(box.from, from) + Math.min(box.to, to)) / 2, depth };
    const node = store.state.inverted ? null : { anchor: box.node, depth };
    store.adjust({ func: analysis.tree.func[box.node], node, cursor });
  }

  private step(key: string): void {
    const chosen = this.chosenBox;
    const { cursor } = this.context.store.state;
    if (!chosen || !cursor) {
      this.select(this.row(this.firstRow + 1).at(0));
      return;
    }
    const { time, depth } = cursor;
    if (key === "ArrowUp") {
      this.select(this.findBox(time, depth - 1) ?? chosen, time);
    } else if (key === "ArrowDown") {
      const inside = this.row(depth + 1).find((box) => box.from >= chosen.from);
      this.select(inside && inside.from < chosen.to ? inside : chosen);
    } else {
      const row = this.row(depth);
      const index = row.findIndex((box) => box.from === chosen.from);
      this.select(row[clamp(index + (key === "ArrowLeft" ? -1 : 1), 0, row.length - 1)]);
    }
  }

  /** Without this, a change of range that is made here could bring up another thread. */
  private keepThread(thread: Thread | undefined): void {
    if (thread) this.context.store.adjust({ chartThread: this.profile.threads.indexOf(thread) });
  }

  private zoomTo(range: Range | null): void {
    const { thread } = this;
    selectRange(this.context.store, this.profile, range);
    this.keepThread(thread);
  }

  private move(motion: Motion): void {
    const { thread } = this;
    moveRange(this.context.store, this.profile, motion);
    this.keepThread(thread);
  }
}
