import { all } from "./dom";

/** Pictures travel as images, which an untrusted notebook keeps. Inline, they take the theme and can be lit. */
export function inlinePictures(root: HTMLElement): void {
  for (const image of all<HTMLImageElement>(root, "figure img")) {
    const bytes = Uint8Array.from(atob(image.src.slice(image.src.indexOf(",") + 1)), (c) => c.charCodeAt(0));
    const svg = new DOMParser().parseFromString(
      new TextDecoder().decode(bytes),
      "image/svg+xml",
    ).documentElement;
    svg.setAttribute("role", "img");
    svg.setAttribute("aria-label", image.alt);
    image.replaceWith(svg);
  }
  // A pattern is found by its id, and the first of that id on the page may be in a hidden panel.
  for (const pattern of all(root, "pattern")) {
    const id = `${pattern.id}-${Math.random().toString(36).slice(2)}`;
    for (const shape of all(pattern.closest("svg") ?? pattern, `.${pattern.id.replace("kl-", "kl-i-")}`)) {
      shape.setAttribute("fill", `url(#${id})`);
    }
    pattern.id = id;
  }
}
