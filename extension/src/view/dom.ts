export function all<T extends Element = HTMLElement>(parent: Element, selector: string): T[] {
  return Array.from(parent.querySelectorAll<T>(selector));
}

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export function button(label: string, action: () => void, name?: string): HTMLButtonElement {
  const element = make("button", { type: "button", class: "kl-button" }, label);
  element.ariaLabel = name ?? null;
  element.addEventListener("click", action);
  return element;
}

export function copyButton(text: () => string, name = "Copy"): HTMLButtonElement {
  const element = button("Copy", copy, name);
  // Not `navigator.clipboard`, which a server without HTTPS and Colab's frames do not have.
  function copy(): void {
    const fill = (event: ClipboardEvent) => {
      event.clipboardData?.setData("text/plain", text());
      event.preventDefault();
      event.stopImmediatePropagation();
    };
    window.addEventListener("copy", fill, true);
    // eslint-disable-next-line @typescript-eslint/no-deprecated
    element.textContent = document.execCommand("copy") ? "Copied" : "Not allowed";
    window.removeEventListener("copy", fill, true);
    setTimeout(() => (element.textContent = "Copy"), 1500);
  }
  return element;
}

/** The index that an arrow key leads to among `count` items, or null for any other key. */
export function moved(
  event: KeyboardEvent,
  index: number,
  count: number,
  keys: [string, string],
): number | null {
  const target = { [keys[0]]: index - 1, [keys[1]]: index + 1, Home: 0, End: count - 1 }[event.key];
  if (target === undefined) {
    return null;
  }
  event.preventDefault();
  event.stopPropagation();
  return Math.max(0, Math.min(count - 1, target));
}

/** Scroll a pane, and never the page, so that an element in it can be seen. */
export function reveal(pane: Element, element: Element): void {
  const [outer, inner] = [pane.getBoundingClientRect(), element.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    pane.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
  }
}
