/** Stepping and playing through a block. Python has drawn every step; this only chooses what is shown. */
import { all, button, make, moved, reveal } from "./dom";
import { type Details, type Followed, type Layout, followPoint, followThread } from "./follow";
import type { Host } from "./host";

const MILLISECONDS_A_STEP = 1000;
const ADVICE = "Point at a thread or an element to follow it.";

export function wireTimeline(timeline: HTMLElement, host: Host): void {
  const memory = (host.memory.timeline ??= { step: 0 }) as { step: number };
  const layout = JSON.parse(timeline.dataset.layout ?? "{}") as Layout;
  const frames = all(timeline, ".kl-frame");
  const details = frames.map((frame) => JSON.parse(frame.dataset.details ?? "{}") as Details);
  const last = frames.length - 1;
  const title = make("div", { class: "kl-step-title", "aria-live": "polite" });
  const followed = make("span", { "aria-live": "polite" });
  const slider = make("input", { type: "range", min: "0", max: String(last), "aria-label": "Step" });
  const thread = make("input", { type: "number", min: "0", "aria-label": "Thread to follow" });
  const outline = document.createElementNS("http://www.w3.org/2000/svg", "path");
  const play = button("Play", togglePlaying, "Play or pause");
  let timer: number | undefined;

  function describe(pointed: Followed | null = null): void {
    const step = details[memory.step];
    const shown = pointed ?? (step ? followThread(layout, step, thread.valueAsNumber) : null);
    followed.textContent = shown?.text ?? ADVICE;
    outline.setAttribute("d", shown?.outline ?? "");
  }

  function show(step: number): void {
    // Until the reader steps, the whole flow is shown.
    timeline.classList.toggle("kl-stepping", step !== 0 || memory.step !== 0);
    memory.step = Math.max(0, Math.min(last, step));
    slider.value = String(memory.step);
    frames.forEach((frame, index) => frame.classList.toggle("kl-now", index === memory.step));
    for (const layer of all(timeline, "[data-step]")) {
      const distance = Number(layer.getAttribute("data-step")) - memory.step;
      layer.setAttribute("class", distance === 0 ? "kl-now" : distance > 0 ? "kl-ahead" : "");
      if (distance === 0) {
        reveal(layer.closest(".kl-scroll") ?? layer, layer);
      }
    }
    const frame = frames[memory.step];
    title.textContent = frame?.querySelector(".kl-summary")?.textContent ?? "";
    frame?.querySelector("svg")?.append(outline);
    describe();
  }

  function pause(): void {
    window.clearInterval(timer);
    timer = undefined;
    play.textContent = "Play";
  }

  function togglePlaying(): void {
    if (timer !== undefined) {
      pause();
      return;
    }
    play.textContent = "Pause";
    show(memory.step === last ? 0 : memory.step + 1);
    timer = window.setInterval(() => {
      if (timeline.isConnected) {
        show(memory.step + 1);
      }
      if (memory.step === last || !timeline.isConnected) {
        pause();
      }
    }, MILLISECONDS_A_STEP);
  }

  const goTo = (step: () => number) => () => {
    pause();
    show(step());
  };

  slider.addEventListener(
    "input",
    goTo(() => slider.valueAsNumber),
  );
  // JupyterLab cancels what an arrow key would do by itself.
  slider.addEventListener("keydown", (event) => {
    const step = moved(event, memory.step, frames.length, ["ArrowLeft", "ArrowRight"]);
    if (step !== null) {
      goTo(() => step)();
    }
  });
  thread.addEventListener("input", () => {
    describe();
  });
  for (const layer of all(timeline, "[data-step]")) {
    layer.addEventListener(
      "click",
      goTo(() => Number(layer.getAttribute("data-step"))),
    );
  }
  frames.forEach((frame, index) => {
    const svg = frame.querySelector("svg");
    svg?.addEventListener("mousemove", (event) => {
      const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM()?.inverse());
      describe(details[index] && followPoint(layout, details[index], point));
    });
    svg?.addEventListener("mouseleave", () => {
      describe();
    });
  });
  outline.setAttribute("class", "kl-followed");
  const back = button(
    "‹",
    goTo(() => memory.step - 1),
    "Previous step",
  );
  const forward = button(
    "›",
    goTo(() => memory.step + 1),
    "Next step",
  );
  timeline.prepend(make("div", { class: "kl-player" }, back, play, forward, slider, title));
  const follow = make("div", { class: "kl-follow" }, make("label", {}, "Follow thread ", thread), followed);
  timeline.querySelector(".kl-frames")?.before(follow);
  show(memory.step);
}
