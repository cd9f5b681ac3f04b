// Draws one track of the timeline, and the key to its colours.
import type { Profile } from "../data/profile";
import type { Load, Track } from "../model/tracks";
import { AXIS_HEIGHT, type Painter } from "../ui/painter";

export const SLICE_PIXELS = 3;
const PADDING = 12;
const INDENT = 12;
const GAP = 6;
const TOP_MARGIN = 3;
const SWATCH_SIZE = 8;
/** A label narrower than this has room only for the name. */
const ROOMY_LABEL = 170;
const MIN_CAPTION_WIDTH = 40;
/** Of a track of several threads, so that those that wait show above a full load. */
const RUNNING_HEIGHT_SHARE = 0.75;

/** A track's graph, which runs to the right edge. Its label is to the left. */
export interface Area {
  readonly left: number;
  readonly top: number;
  readonly height: number;
}

export interface TrackLabel {
  readonly track: Track;
  readonly isMatched: boolean;
  /** The amounts that it ran and waited; "" for none. */
  readonly running: string;
  readonly waiting: string;
}

export function paintTrackLabel(painter: Painter, label: TrackLabel, area: Area): void {
  const { track, isMatched, running, waiting } = label;
  const { isChild } = track;
  const { colours, pen } = painter;
  const middle = area.top + area.height / 2;
  let left = PADDING + (isChild ? INDENT : 0);
  let right = area.left - GAP;
  if (isMatched) painter.rectangle(colours.match, 0, area.top, GAP, area.height - 1);
  for (const [amount, isWaiting] of [
    [waiting, true],
    [running, false],
  ] as const) {
    if (!amount || area.left < ROOMY_LABEL) continue;
    const { width } = pen.measureText(amount);
    right -= width + GAP;
    if (isWaiting) painter.rectangle(colours.waiting, right - 2, middle - 8, width + 4, 15);
    painter.text(amount, colours.muted, right, middle);
  }
  left += painter.text(track.name, colours.text, left, middle, right - left - GAP) + GAP;
  const id = isChild || track.children.length === 0 ? track.id.replace(/^\w+ /, "") : track.id;
  if (pen.measureText(id).width < right - left - GAP) {
    left += painter.text(id, colours.muted, left, middle) + GAP;
    const room = right - left - GAP;
    if (track.caption && room > MIN_CAPTION_WIDTH)
      painter.text(track.caption, colours.muted, left, middle, room);
  }
  painter.rectangle(colours.line, 0, area.top + area.height - 1, painter.width, 1);
}

export function paintGraph(
  { pen, width }: Painter,
  colour: string,
  shares: Float32Array,
  { left, top, height }: Area,
): void {
  const bottom = top + height - 1;
  const step = (width - left) / shares.length;
  pen.beginPath();
  pen.moveTo(left, bottom);
  shares.forEach((share, slice) => {
    // The least activity still gets a pixel.
    const y = bottom - (share > 0 ? Math.max(1, Math.min(share, 1) * (height - TOP_MARGIN)) : 0);
    pen.lineTo(Math.round(left + slice * step), y);
    pen.lineTo(Math.round(left + (slice + 1) * step), y);
  });
  pen.lineTo(width, bottom);
  pen.fillStyle = colour;
  pen.fill();
}

/** Running threads are scaled to their peak, of at least one. Any that wait fill the rest. */
export function paintLoad(
  painter: Painter,
  track: Track,
  load: Load,
  marked: Load | undefined,
  area: Area,
): void {
  const { colours } = painter;
  const hasWaiting = track.weight > track.runningWeight;
  const isShared = hasWaiting && (track.kind === "all" || track.children.length > 0);
  const scale = (isShared ? RUNNING_HEIGHT_SHARE : 1) / Math.max(1, ...load.running);
  const paintPart = (part: Load, runningColour: string, waitingColour: string): void => {
    const topOf = (amount: number, slice: number): number => {
      const floor = load.running[slice] * scale;
      const all = load.waiting[slice];
      return amount > 0 ? floor + (Math.min(all, 1 - floor) * amount) / all : 0;
    };
    const floors = load.running.map((amount) => amount * scale);
    if (hasWaiting) paintGraph(painter, waitingColour, part.waiting.map(topOf), area);
    if (hasWaiting && part === load)
      paintGraph(painter, colours.ready, load.ready.map(topOf), area);
    // What was just painted reaches down behind the running threads.
    if (hasWaiting && part !== load) paintGraph(painter, colours.running, floors, area);
    paintGraph(
      painter,
      runningColour,
      part.running.map((amount) => amount * scale),
      area,
    );
  };
  paintPart(load, colours.running, colours.waiting);
  if (marked) paintPart(marked, colours.match, colours["match-waiting"]);
}

/** `marked` says what the marked samples are, if there are any. */
export function paintLegend(
  painter: Painter,
  room: number,
  { hasWaiting, samples }: Profile,
  marked: string | false,
): void {
  const { colours } = painter;
  const entries = [["Running", colours.running]];
  if (hasWaiting) entries.push(["Waiting", colours.waiting]);
  if (samples.waitKind.length > 0) entries.push(["Ready", colours.ready]);
  if (marked) entries.push([marked, colours.match]);
  let left = PADDING;
  for (const [name, colour] of entries) {
    if (left + SWATCH_SIZE + GAP + painter.pen.measureText(name).width > room) break;
    painter.rectangle(colour, left, (AXIS_HEIGHT - SWATCH_SIZE) / 2, SWATCH_SIZE, SWATCH_SIZE);
    left += SWATCH_SIZE + GAP;
    left += painter.text(name, colours.muted, left, AXIS_HEIGHT / 2) + GAP + 2;
  }
}
