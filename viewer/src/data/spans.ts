// Spans, marks and pauses, as src/formats/page/span_tracks.c writes them.
import type { Payload } from "./payload";
import type { Range } from "./profile";
import { NONE } from "./stacks";

export interface StoredSpanTrack {
  readonly name: string;
  readonly kind: "span" | "mark" | "pause";
  /** In the profile. The page has only the longest `shown` of them. */
  readonly count: number;
  readonly shown: number;
}

export interface Span extends Range {
  /** NONE if it has no samples. */
  readonly thread: number;
  /** Its end was not seen. */
  readonly isOpen: boolean;
}

export interface SpanTrack extends StoredSpanTrack {
  /** Longest first. */
  readonly spans: readonly Span[];
}

const FIELDS = 4;
const NS_PER_MS = 1e6;

export function readSpanTracks(payload: Payload, stored: readonly StoredSpanTrack[]): SpanTrack[] {
  const values = payload.amounts("spans");
  let next = 0;
  const readSpan = (): Span => {
    const [end, length, thread, isOpen] = values.subarray(next, (next += FIELDS));
    return {
      from: (end - length) / NS_PER_MS,
      to: end / NS_PER_MS,
      thread: thread > 0 ? thread - 1 : NONE,
      isOpen: isOpen > 0,
    };
  };
  return stored.map((track) => ({
    ...track,
    spans: Array.from({ length: track.shown }, readSpan),
  }));
}

/** Widens the time of the samples to that of the spans too, as far as it was recorded. */
export function coverSpans(range: Range, tracks: readonly SpanTrack[], endMs: number): Range {
  let { from, to } = range;
  for (const { spans } of tracks) {
    for (const span of spans) {
      from = Math.min(from, Math.max(span.from, 0));
      to = Math.max(to, Math.min(span.to, endMs));
    }
  }
  return { from, to };
}
