import { all } from "./dom";

export function svgOf(text: string, label: string): HTMLElement {
  const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  svg.querySelector("style")?.remove();
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", label);
  // A pattern is found by its id, and the first of that id may be in a hidden panel.
  for (const pattern of all(svg, "pattern")) {
    const id = `${pattern.id}-${Math.random().toString(36).slice(2)}`;
    for (const shape of all(svg, `[fill="url(#${pattern.id})"]`)) {
      shape.setAttribute("fill", `url(#${id})`);
    }
    pattern.id = id;
  }
  return svg;
}

/** Pictures travel as backgrounds, which an untrusted notebook keeps. Inline, they take the theme and can be lit. */
export function inlinePictures(root: HTMLElement): void {
  for (const picture of all(root, ".kl-picture")) {
    const encoded = /base64,([^)]*)/.exec(picture.getAttribute("style") ?? "")?.[1] ?? "";
    const text = new TextDecoder().decode(Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0)));
    picture.replaceWith(svgOf(text, picture.parentElement?.nextElementSibling?.textContent ?? ""));
  }
}
