// Light and dark, and the style sheet's colours for code that draws on a canvas.

const STORAGE_KEY = "hotstack-theme";
const COLOUR_NAMES = [
  "page",
  "panel",
  "text",
  "muted",
  "line",
  "accent",
  "selection",
  "running",
  "waiting",
  "ready",
  "match",
  "match-waiting",
  "merged",
  "veil",
] as const;

export type Colours = Readonly<Record<(typeof COLOUR_NAMES)[number], string>>;

/** A browser may deny storage to a page from a file; the choice then lasts for this visit. */
function withStorage<Result>(use: (storage: Storage) => Result): Result | null {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export class Theme {
  private readonly system = matchMedia("(prefers-color-scheme: dark)");
  private chosen = withStorage((storage) => storage.getItem(STORAGE_KEY));
  dark = false;
  colours = this.apply();

  constructor(private readonly redraw: () => void) {
    this.system.addEventListener("change", () => {
      this.refresh();
    });
  }

  toggle(): void {
    const chosen = this.dark ? "light" : "dark";
    this.chosen = chosen;
    withStorage((storage) => {
      storage.setItem(STORAGE_KEY, chosen);
    });
    this.refresh();
  }

  private refresh(): void {
    this.colours = this.apply();
    this.redraw();
  }

  private apply(): Colours {
    this.dark = this.chosen ? this.chosen === "dark" : this.system.matches;
    document.documentElement.dataset.theme = this.dark ? "dark" : "light";
    const style = getComputedStyle(document.documentElement);
    const entries = COLOUR_NAMES.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]);
    return Object.fromEntries(entries) as Colours;
  }
}
