/** Pointing at a line of source lights all that it became, and pointing at code lights all that it came from. */
import { all, copyButton, make, moved, reveal } from "./dom";
import type { Host } from "./host";
import { wireStairs } from "./stairs";

const ROWS = ".kl-code > [data-line]";
const HINT = "Point at a line, or use the up and down arrows, to light its counterparts.";

const linesOf = (element: Element, name = "line"): string[] =>
  element.getAttribute(`data-${name}`)?.split(" ") ?? [];
const isShown = (element: Element): boolean => !element.closest("[hidden]");

function wirePane(pane: HTMLElement, light: (row: Element) => void): void {
  const [title, code] = pane.children as unknown as [HTMLElement, HTMLElement];
  const text = (row: Element) => row.textContent.slice(row.firstChild?.textContent?.length);
  title.append(
    copyButton(
      () =>
        [
          ...all(code, ".kl-code > :not(.kl-gone)").map(text),
          ...all(pane, ".kl-cut").map((cut) => cut.textContent),
        ].join(""),
      `Copy: ${title.textContent}`,
    ),
  );
  if (pane.matches(".kl-wraps")) {
    for (const row of all(code, ".kl-code > *")) {
      const indent = row.textContent.length - text(row).trimStart().length;
      row.style.setProperty("--hang", `${Math.min(indent, 20) + 4}ch`);
    }
  } else {
    // A batch that is out of sight is not laid out, so the width is set here.
    const widest = all(code, ".kl-code > *").reduce(
      (most, row) => Math.max(most, row.textContent.replaceAll("\t", "    ").length),
      0,
    );
    code.style.setProperty("--wide", `${widest + 3}ch`);
  }
  code.tabIndex = 0;
  code.setAttribute(
    "aria-label",
    `${title.firstChild?.textContent ?? ""}. The up and down arrows light its lines.`,
  );
  let index = -1;
  code.addEventListener("keydown", (event) => {
    const rows = all(code, ROWS);
    const before = index;
    index = rows.length ? (moved(event, index, rows.length, ["ArrowUp", "ArrowDown"]) ?? index) : index;
    const row = event.defaultPrevented && rows[index];
    if (row) {
      light(row);
      if (index !== before) {
        reveal(code, row);
      } else {
        code.scrollTop += /Up|Home/.test(event.key) ? -60 : 60;
      }
    }
  });
}

export function wireLinking(scope: HTMLElement, host: Host): void {
  const [source, stages] = scope.firstElementChild?.children as unknown as [HTMLElement, HTMLElement];
  const status = make("div", { class: "kl-says", role: "status" }, HINT);
  const byLine = new Map<string, Element[]>();
  let pointed: Element | null = null;
  let marked: Element[] = [];

  const named = (lines: string[]): string => {
    const numbers = lines.map((line) => Number(line) + Number(scope.dataset.offset)).sort((a, b) => a - b);
    return `line${lines.length > 1 ? "s" : ""} ${numbers.join(", ")}`;
  };
  const holding = (line: string): Element[] => byLine.get(line) ?? [];
  const inStage = (line: string): Element[] =>
    holding(line).filter(
      (element) => stages.contains(element) && element.matches("pre *, g") && isShown(element),
    );

  function mark(elements: Element[], name: string): void {
    for (const element of elements) {
      element.classList.add(name);
      marked.push(element);
    }
  }

  /** A line never stays mute: it lights its code, or that of the lines it acts through, or says why not. */
  function explain(line: string): string {
    const stage = all(stages, ".kl-listing, svg").find(isShown);
    if (!stage || inStage(line).length) {
      return stage ? `What ${named([line])} became is lit.` : HINT;
    }
    const row = holding(line).find((element) => source.contains(element));
    const through = (row ? linesOf(row, "through") : []).filter((other) => inStage(other).length);
    const subject = `L${named([line]).slice(1)}`;
    if (through.length) {
      mark(through.flatMap(inStage), "kl-near");
      return `${subject} has no code of its own here. It acts through ${named(through)}, outlined.`;
    }
    if (stage.querySelector(".kl-cut")) {
      return `${subject} has nothing in the part that was saved.`;
    }
    const isRaised = stage.closest('[data-tab="tensor"], [data-tab="graph"], [data-tab="stablehlo"]');
    const note = isRaised && holding(line).find((element) => element.matches("tr"))?.lastChild?.textContent;
    const place = stage.closest(".kl-stairs")
      ? "has nothing in this step"
      : isRaised
        ? "left nothing in this stage"
        : "left no code of its own in this stage";
    return `${subject} ${place}${note ? `: ${note.replace(/^nothing, since /, "")}` : ""}.`;
  }

  function light(target: Element | null): void {
    if (target === pointed) {
      return;
    }
    pointed = target;
    for (const element of marked) {
      element.classList.remove("kl-lit", "kl-near");
    }
    marked = [];
    const lines = target ? linesOf(target) : [];
    let says = HINT;
    if (target?.matches(".kl-listing *, g") && !source.contains(target)) {
      const same = holding(lines[0] ?? "").filter((other) => String(linesOf(other)) === String(lines));
      mark([target, ...same.filter((other) => stages.contains(other))], "kl-lit");
      mark(
        lines.flatMap(holding).filter((other) => !stages.contains(other)),
        "kl-lit",
      );
      const acts = (row: Element) => linesOf(row, "through").some((line) => lines.includes(line));
      mark(all(source, "[data-through]").filter(acts), "kl-near");
      says = `From ${named(lines)}.`;
    } else if (lines[0]) {
      mark(holding(lines[0]), "kl-lit");
      says = explain(lines[0]);
    }
    status.textContent = says;
    for (const pane of all(scope, ".kl-listing > pre, .kl-beside .kl-scroll").filter(isShown)) {
      const first =
        (pane.parentElement === source && pane.querySelector(`[data-line="${lines[0] ?? ""}"]`)) ||
        (pane.querySelector(".kl-lit") ?? pane.querySelector(".kl-near"));
      if (first && !pane.contains(target)) {
        reveal(pane, first);
      }
    }
  }

  for (const element of all(scope, "[data-line]")) {
    for (const line of linesOf(element)) {
      (byLine.get(line) ?? byLine.set(line, []).get(line))?.push(element);
    }
  }
  source.append(status);
  // A long source opens on its kernel, which takes a layout to find.
  const observer = new ResizeObserver(() => {
    const [code, first] = [source.querySelector("pre"), stages.querySelector("[data-line]")];
    const heading = first && holding(linesOf(first)[0] ?? "")[0];
    if (code?.clientHeight) {
      observer.disconnect();
      const below = heading ? heading.getBoundingClientRect().top - code.getBoundingClientRect().top : 0;
      code.scrollTop += below > code.clientHeight / 2 ? below - 40 : 0;
    }
  });
  observer.observe(source);
  scope.addEventListener("mousemove", (event) => {
    light((event.target as Element).closest("[data-line]"));
  });
  scope.addEventListener("mouseleave", () => {
    light(null);
  });
  for (const pane of all(scope, ".kl-listing")) {
    wirePane(pane, light);
  }
  for (const stairs of all(scope, ".kl-stairs")) {
    wireStairs(stairs, host, (line) => {
      for (const row of all(source, ROWS)) {
        row.classList.toggle("kl-here", row.dataset.line === line);
      }
      const [code, here] = [source.querySelector("pre"), source.querySelector(".kl-here")];
      if (code && here) {
        reveal(code, here);
      }
      light(null);
    });
  }
}
