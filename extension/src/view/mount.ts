/** A view's place in the page. Its shadow root keeps the notebook's styles out, and those of other versions. */
import { all, make } from "./dom";

const PAGE_STYLES = `
.kl-host { color-scheme: light; width: 100%; }
:is([data-jp-theme-light="false"], .vscode-dark, .vscode-high-contrast:not(.vscode-high-contrast-light),
  html[theme="dark"]) .kl-host { color-scheme: dark; }
.kl-can-jump .kl-host { --kl-editing: inline-block; --kl-link: underline; --kl-pointer: pointer; }
.kl-script, .kl-before-widget + .jp-OutputArea-child:not(:has(.kl-host)) { display: none !important; }`;

const styles = new CSSStyleSheet();

/** Once for a page. */
export function start(css: string): void {
  styles.replaceSync(css);
  document.head.append(make("style", {}, PAGE_STYLES));
}

/** Leaving the view, running its cell and saving must work everywhere. */
const isForNotebook = ({ key, ctrlKey, metaKey, shiftKey }: KeyboardEvent): boolean =>
  key === "Escape" || (key === "Enter" && shiftKey) || (["Enter", "s"].includes(key) && (ctrlKey || metaKey));

function keepKeys(element: HTMLElement): void {
  // Some notebooks listen before the view can, and they look for this.
  element.setAttribute("data-lm-suppress-shortcuts", "true");
  element.addEventListener("keydown", (event) => {
    if (!isForNotebook(event)) {
      event.stopPropagation();
    }
  });
  const passOn = (event: KeyboardEvent) => {
    const cell = element.closest<HTMLElement>(".jp-Cell");
    if (cell && isForNotebook(event)) {
      event.preventDefault();
      event.stopPropagation();
      if (event.key !== "s") {
        cell.focus({ preventScroll: true });
      }
      cell.dispatchEvent(new KeyboardEvent("keydown", event));
    }
  };
  element.addEventListener("keydown", passOn, true);
  for (const type of ["keyup", "keypress"]) {
    element.addEventListener(type, (event) => {
      event.stopPropagation();
    });
  }
}

/** Whatever is cut off can be reached with Tab and scrolled with the arrows, and the rest is no stop. */
function stopAtOverflow(view: HTMLElement): void {
  view.addEventListener("keydown", (event) => {
    for (const pane of event.key === "Tab" ? all(view, ".kl-scroll, pre") : []) {
      if (pane.scrollWidth > pane.clientWidth + 1 || pane.scrollHeight > pane.clientHeight + 1) {
        pane.tabIndex = 0;
      }
    }
  });
}

export function mount(element: HTMLElement): HTMLElement {
  // A click anywhere in it takes the focus, or the next key would be a command to the notebook.
  const view = make("div", { class: "kl-view", tabindex: "-1" });
  const shadow = element.attachShadow({ mode: "open" });
  shadow.adoptedStyleSheets = [styles];
  shadow.append(view);
  element.classList.add("kl-host");
  keepKeys(element);
  stopAtOverflow(view);
  return view;
}

/** The nearest ancestor that holds the saved report of this key. A copy of the cell has the same key. */
export function holderOf(near: Element | null, key: string): HTMLElement | null {
  let holder = near?.parentElement ?? null;
  while (holder && !holder.querySelector(`[data-key="${key}"]`)) {
    holder = holder.parentElement;
  }
  return holder;
}
