/** The steps of raising, one at a time. */
import { all, button, make, moved, reveal } from "./dom";
import type { Host } from "./host";

const KEY = "step of raising";

/** `arrived` is told the line of source that a step is about. */
export function wireStairs(stairs: HTMLElement, host: Host, arrived: (line?: string) => void): void {
  const steps = all(stairs, ":scope > [data-pass]");
  const slider = make("input", {
    type: "range",
    max: String(steps.length - 1),
    "aria-label": "Step of raising",
  });
  const going = (label: string, target: () => number, name?: string) =>
    button(
      label,
      () => {
        show(target());
      },
      name,
    );
  const starts = steps.filter((step, n) => step.dataset.pass !== steps[n - 1]?.dataset.pass);
  const passes = starts.map((step) =>
    going(step.dataset.pass ?? "", () => steps.indexOf(step), `Pass: ${step.dataset.pass ?? ""}`),
  );
  const purpose = make("div", { class: "kl-p kl-muted" });
  const ends = [
    going("◀ Back", () => current - 1, "Back a step"),
    going("Next ▶", () => current + 1, "Next step of raising"),
  ];
  let current = 0;

  function show(wanted: number): void {
    const step = steps[wanted];
    if (!step) {
      return;
    }
    const hadFocus = steps[current]?.matches(":focus-within");
    host.memory[KEY] = current = wanted;
    for (const other of steps) {
      other.hidden = other !== step;
    }
    starts.forEach((start, n) => {
      const isOwn = start.dataset.pass === step.dataset.pass;
      passes[n]?.setAttribute("aria-pressed", String(isOwn));
      if (isOwn) {
        purpose.textContent = start.querySelector(".kl-purpose")?.textContent ?? "";
      }
    });
    ends.forEach((end, n) => (end.ariaDisabled = String(!steps[wanted + 2 * n - 1])));
    slider.value = String(wanted);
    slider.ariaValueText = step.firstChild?.textContent ?? "";
    const code = step.querySelector("pre");
    const added = all(step, ".kl-added");
    // The start of the change matters most, and then its end.
    for (const row of added.length ? [added.at(-1), added[0]] : [step.querySelector(".kl-gone")]) {
      if (code && row) {
        reveal(code, row);
      }
    }
    if (hadFocus) {
      code?.focus({ preventScroll: true });
    }
    arrived(step.dataset.at);
  }

  slider.addEventListener("input", () => {
    show(slider.valueAsNumber);
  });
  stairs.addEventListener("keydown", (event) => {
    const target = event.target as HTMLElement;
    if (!event.defaultPrevented && target.scrollWidth <= target.clientWidth + 1) {
      show(moved(event, current, steps.length, ["ArrowLeft", "ArrowRight"]) ?? -1);
    }
  });
  stairs.prepend(
    make("div", { class: "kl-passes" }, ...passes),
    make("div", { class: "kl-walk" }, ...ends, slider),
    purpose,
  );
  show(Math.min(Number(host.memory[KEY] ?? 0), steps.length - 1));
  // Nothing can be scrolled to until its tab is open and laid out.
  let width = 0;
  new ResizeObserver(() => {
    if (stairs.clientWidth !== width) {
      width = stairs.clientWidth;
      show(current);
    }
  }).observe(stairs);
}
