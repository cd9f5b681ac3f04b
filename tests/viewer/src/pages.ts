// The tests that each browser runs.
import { after } from "node:test";
import { closeBrowser } from "./browser";
import "./clock.test";
import "./comparison.test";
import "./extremes.test";
import "./memory.test";
import "./place.test";
import "./recording.test";
import "./scripts.test";
import "./search.test";
import "./series.test";
import "./source.test";
import "./spans.test";
import "./svg.test";
import "./time.test";
import "./tracks.test";
import "./views.test";
import "./waits.test";

after(closeBrowser);
