// Why samples waited, and what ended their waits, as src/formats/page/waits.c writes them.
import type { Payload } from "./payload";
import { NONE } from "./stacks";

/** As in src/base/wait_kind.h. */
export const WaitKind = { untold: 0, blocked: 1, ready: 2, blockedOrWoken: 3 } as const;
const WAKERS = ["thread", "timer", "interrupt", "kernel thread", "another process"] as const;

const WAKEUP_FIELDS = 5;
const US_PER_MS = 1000;

export interface Wakeup {
  readonly time: number;
  /** Of the wait that it ended. */
  readonly length: number;
  readonly waker: (typeof WAKERS)[number];
  /** Each is NONE if the page lacks it. */
  readonly thread: number;
  readonly stack: number;
}

export interface Wakeups {
  readonly areRecorded: boolean;
  of(sample: number): Wakeup | null;
}

export function readWakeups(payload: Payload): Wakeups {
  const numbers = payload.indexes("sample.wakeup");
  const table = payload.amounts("wakeups");
  return {
    areRecorded: numbers.length > 0,
    of(sample) {
      const end = (numbers.at(sample) ?? 0) * WAKEUP_FIELDS;
      if (end === 0) return null;
      const [timeUs, lengthUs, waker, thread, stack] = table.subarray(end - WAKEUP_FIELDS, end);
      return {
        time: timeUs / US_PER_MS,
        length: lengthUs / US_PER_MS,
        waker: WAKERS[waker],
        thread: thread ? thread - 1 : NONE,
        stack: stack ? stack - 1 : NONE,
      };
    },
  };
}
