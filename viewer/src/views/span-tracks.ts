// A track for each name of a span, under the timeline and on its axis. The longer a span took, the
// taller it is, so that slow ones stand out of a crowd. A click selects one's thread and time.
import { NS_PER_MS, type Profile, threadName } from "../data/profile";
import type { Span, SpanTrack } from "../data/spans";
import { NONE } from "../data/stacks";
import { formatTime } from "../ui/clock";
import type { Context } from "../ui/context";
import { div } from "../ui/dom";
import { formatCount, formatDuration } from "../ui/format";
import { Painter } from "../ui/painter";
import { type Point, Surface } from "../ui/surface";
import { figures, shortened } from "../ui/tooltip";
import type { Axis } from "./memory-tracks";
import { MIN_RANGE_MS, withinRecording } from "./time-range";

const TRACK_HEIGHT = 24;
const MAX_TRACKS_IN_SIGHT = 5;
const MIN_BAR_HEIGHT = 4;
const BAR_MARGIN = 3;
const PADDING = 12;
const GAP = 6;
/** How far from a narrow span the pointer may be, in pixels. */
const REACH = 2;

function labelOf({ kind, name }: SpanTrack): string {
  return kind === "pause" ? "Sampling paused" : kind === "mark" ? `mark: ${name}` : name;
}

function lengthOf({ from, to }: Span): number {
  return to - from;
}

export class SpanTracks {
  readonly element: HTMLElement;
  private readonly surface: Surface;
  private axis: Axis = { left: 0, right: 1, window: { from: 0, to: 1 } };

  constructor(
    private readonly context: Context,
    private readonly profile: Profile,
  ) {
    const tracks = profile.spanTracks;
    this.surface = new Surface("Spans", context.store);
    const counts = tracks.map((track) => `${labelOf(track)}: ${formatCount(track.count)}`);
    this.surface.element.role = "img";
    this.surface.element.ariaLabel = `Spans. ${counts.join(". ")}`;
    this.surface.setContentHeight(tracks.length * TRACK_HEIGHT);
    this.element = div("span-tracks", this.surface.element);
    this.element.style.height = `${Math.min(tracks.length, MAX_TRACKS_IN_SIGHT) * TRACK_HEIGHT}px`;
    this.surface.canvas.addEventListener("mousemove", this.describe.bind(this));
    this.surface.canvas.addEventListener("click", this.select.bind(this));
    this.surface.canvas.addEventListener("mouseleave", () => {
      context.tooltip.hide();
    });
  }

  render(axis: Axis): void {
    this.axis = axis;
    const { surface } = this;
    const { colours } = this.context.theme;
    const painter = new Painter(surface.begin(colours.page), colours, axis.right);
    this.profile.spanTracks.forEach((track, index) => {
      const top = index * TRACK_HEIGHT - surface.scrollTop;
      if (top > -TRACK_HEIGHT && top < surface.height) this.paintTrack(painter, track, top);
    });
    const { range } = this.context.store.state;
    if (range) {
      const [left, right] = [this.xOf(range.from), this.xOf(range.to)];
      painter.rectangle(colours.veil, axis.left, 0, left - axis.left, surface.height);
      painter.rectangle(colours.veil, right, 0, axis.right - right, surface.height);
    }
    painter.rectangle(colours.line, axis.left - 1, 0, 1, surface.height);
  }

  private xOf(time: number): number {
    const { left, right, window } = this.axis;
    const share = (time - window.from) / (window.to - window.from);
    return Math.round(left + Math.min(Math.max(share, 0), 1) * (right - left));
  }

  /** Those in sight, of the selected threads. */
  private shownSpans({ kind, spans }: SpanTrack): Span[] {
    const { from, to } = this.axis.window;
    const threads = new Set(kind === "pause" ? [] : this.context.store.state.threads);
    return spans.filter(
      (span) =>
        span.to >= from && span.from <= to && (threads.size === 0 || threads.has(span.thread)),
    );
  }

  private paintTrack(painter: Painter, track: SpanTrack, top: number): void {
    const { colours } = painter;
    const { left, right } = this.axis;
    const middle = top + TRACK_HEIGHT / 2;
    const count = `${formatCount(track.count)}×`;
    const countLeft = left - 2 * GAP - painter.pen.measureText(count).width;
    painter.text(count, colours.muted, countLeft, middle);
    painter.text(labelOf(track), colours.text, PADDING, middle, countLeft - PADDING - GAP);

    const fullHeight = TRACK_HEIGHT - 2 * BAR_MARGIN;
    const longest = lengthOf(track.spans[0]);
    const colour = track.kind === "pause" ? colours.waiting : colours.accent;
    for (const span of this.shownSpans(track)) {
      const share = track.kind === "span" && longest > 0 ? lengthOf(span) / longest : 1;
      const height = Math.round(MIN_BAR_HEIGHT + share * (fullHeight - MIN_BAR_HEIGHT));
      const x = Math.min(this.xOf(span.from), right - 1);
      // The missing pixel parts a span from the next.
      const width = Math.max(1, this.xOf(span.to) - x - 1);
      painter.rectangle(colour, x, top + TRACK_HEIGHT - BAR_MARGIN - height, width, height);
    }
    painter.rectangle(colours.line, 0, top + TRACK_HEIGHT - 1, right, 1);
  }

  private trackAt({ y }: Point): SpanTrack | undefined {
    return this.profile.spanTracks.at(Math.floor((y + this.surface.scrollTop) / TRACK_HEIGHT));
  }

  /** The longest that is there. */
  private spanAt(point: Point): Span | undefined {
    const track = this.trackAt(point);
    if (!track || point.x < this.axis.left) return undefined;
    const spans = this.shownSpans(track);
    const within = (reach: number) => (span: Span) =>
      this.xOf(span.from) - reach <= point.x && point.x <= this.xOf(span.to) + reach;
    return spans.find(within(0)) ?? spans.find(within(REACH));
  }

  private describe(event: MouseEvent): void {
    const point = this.surface.locate(event);
    const [track, span] = [this.trackAt(point), this.spanAt(point)];
    this.surface.canvas.style.cursor = span && track?.kind === "span" ? "pointer" : "default";
    if (!track) return;
    const { info, threads, spanNote } = this.profile;
    const { left, right, window } = this.axis;
    const rows = [["In all", formatCount(track.count)]];
    if (track.shown < track.count) rows.push(["In this page", formatCount(track.shown)]);
    if (span && span.from >= 0)
      rows.push(["At", formatTime(info, span.from, (window.to - window.from) / (right - left))]);
    if (span && track.kind !== "mark")
      rows.push([span.isOpen ? "At least" : "Took", formatDuration(lengthOf(span) * NS_PER_MS)]);
    const thread = span && track.kind !== "pause" && span.thread !== NONE && threads[span.thread];
    this.context.tooltip.show(
      event,
      div("name", shortened(labelOf(track))),
      thread ? div("muted", `${threadName(thread)}, thread ${thread.tid}`) : null,
      figures(rows),
      spanNote !== "" && div("muted", spanNote),
    );
  }

  private select(event: MouseEvent): void {
    const point = this.surface.locate(event);
    const span = this.spanAt(point);
    if (!span || this.trackAt(point)?.kind !== "span" || span.thread === NONE) return;
    const from = Math.max(span.from, 0);
    const range = { from, to: Math.max(span.to, from + MIN_RANGE_MS) };
    this.context.store.go({
      range: withinRecording(this.profile, range),
      threads: this.profile.threads.length > 1 ? [span.thread] : [],
    });
  }
}
