// All the calls of an SVG, as src/formats/svg/call_data.c writes them. Each is known by its place
// in preorder, where the root is 0.
import type { Payload } from "../data/payload";
import { formatCount, formatCounted, formatDuration, formatShare } from "../ui/format";

interface Header {
  readonly whole: number;
  readonly maxUndrawn: number;
  readonly periodNs: number;
  readonly isAmount: boolean;
  readonly measure: string;
  readonly names: readonly string[];
  readonly colours: readonly string[];
}

/** A box: of one call, or of all the narrow calls that one call makes. */
export interface Area {
  /** Undefined for narrow calls. */
  readonly call?: number;
  readonly depth: number;
  readonly start: number;
  weight: number;
  waiting: number;
  matched: number;
}

export interface Found {
  /** By call. */
  readonly isMatch: Uint8Array;
  /** By call: its weight if it matches, and otherwise that of the matches below it. */
  readonly weights: Float64Array;
}

function withRoot(values: ArrayLike<number>, root: number): Float64Array {
  const all = new Float64Array(values.length + 1);
  all.set([root]);
  all.set(values, 1);
  return all;
}

export class Calls {
  readonly header: Header;
  /** The calls that have boxes in the file, in its order. */
  readonly drawn = [0];
  readonly weights: Float64Array;
  private readonly names: Float64Array;
  private readonly waiting: Float64Array;
  private readonly parents: Int32Array;
  /** How many calls each one's subtree has, with itself. */
  private readonly sizes: Int32Array;

  constructor(payload: Payload) {
    this.header = payload.header as Header;
    this.names = withRoot(payload.indexes("name"), -1);
    this.weights = withRoot(payload.amounts("weight"), this.header.whole);
    this.waiting = withRoot(payload.amounts("waiting"), 0);
    this.parents = new Int32Array(this.weights.length);
    this.sizes = new Int32Array(this.weights.length).fill(1);
    payload.indexes("climb").forEach((climb, previous) => {
      let parent = previous;
      for (let level = 0; level < climb; level++) parent = this.parents[parent];
      this.parents[previous + 1] = parent;
      if (this.weights[previous + 1] > this.header.maxUndrawn) this.drawn.push(previous + 1);
    });
    for (let call = this.sizes.length - 1; call > 0; call--)
      this.sizes[this.parents[call]] += this.sizes[call];
  }

  colour(call: number): string {
    return this.header.colours[this.names[call]];
  }

  /** As src/formats/svg/export.c words it. */
  title(call: number): string {
    const { whole, periodNs, isAmount, measure, names } = this.header;
    const [weight, waiting] = [this.weights[call], this.waiting[call]];
    const facts = [formatShare(weight, whole)];
    if (!isAmount) facts.unshift(formatCounted(weight, "sample"));
    else if (!periodNs) facts.unshift(`${formatCount(weight)} ${measure}`);
    if (periodNs) facts.push(formatDuration(weight * periodNs));
    if (waiting)
      facts.push(`${periodNs ? formatDuration(waiting * periodNs) : formatCount(waiting)} waiting`);
    return `${names[this.names[call]]} (${facts.join(", ")})`;
  }

  search(test: (name: string) => boolean): Found {
    const matches = this.header.names.map(test);
    const isMatch = new Uint8Array(this.weights.length);
    const weights = new Float64Array(this.weights.length);
    for (let call = weights.length - 1; call > 0; call--) {
      isMatch[call] = Number(matches[this.names[call]]);
      if (isMatch[call]) weights[call] = this.weights[call];
      weights[this.parents[call]] += weights[call];
    }
    return { isMatch, weights };
  }

  /** In preorder: the callers of `top`, itself, and what it calls. */
  layOut(top: number, maxUndrawn: number, found: Found | null): Area[] {
    const areas: Area[] = [];
    const pending = [this.areaOf(0, 0, 0)];
    for (let area = pending.pop(); area; area = pending.pop()) {
      areas.push(area);
      const parent = area.call;
      if (parent === undefined) continue;
      const callees: Area[] = [];
      let [start, narrow]: [number, Area | undefined] = [area.start, undefined];
      for (let call = parent + 1; call < parent + this.sizes[parent]; call += this.sizes[call]) {
        const weight = this.weights[call];
        const leadsToTop = call <= top && top < call + this.sizes[call];
        if (leadsToTop || (parent >= top && weight > maxUndrawn)) {
          callees.push(this.areaOf(call, area.depth + 1, start));
        } else if (parent >= top) {
          narrow ??= { depth: area.depth + 1, start, weight: 0, waiting: 0, matched: 0 };
          narrow.weight += weight;
          narrow.waiting += this.waiting[call];
          narrow.matched += found?.weights[call] ?? 0;
        }
        start += weight;
      }
      if (narrow) pending.push(narrow);
      pending.push(...callees.reverse());
    }
    return areas;
  }

  private areaOf(call: number, depth: number, start: number): Area {
    return {
      call,
      depth,
      start,
      weight: this.weights[call],
      waiting: this.waiting[call],
      matched: 0,
    };
  }
}
