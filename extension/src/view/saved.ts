/** A saved report needs neither JupyterLab nor a kernel. */
import { all } from "./dom";
import { elementsOf, enliven } from "./enliven";
import type { Host } from "./host";
import { holderOf, mount } from "./mount";

/** `own` is the output or the script that calls this, if the front end tells. It gives the report's memory. */
export function saved(own: Element | null, key: string, beforeWidget: boolean): object | undefined {
  let memory;
  const output = own?.closest(".jp-OutputArea-child");
  if (output && !output.querySelector(".kl-saved")) {
    output.classList.add("kl-script");
    output.classList.toggle("kl-before-widget", beforeWidget);
  }
  for (const element of all(holderOf(own, key) ?? document.body, `[data-key="${key}"]:not(.kl-host)`)) {
    const host: Host = {
      live: false,
      memory: {},
      fetch: () => Promise.reject(new Error("This is the saved report.")),
      ask: () => undefined,
      elements: (html) => elementsOf(html, host),
    };
    const view = mount(element);
    view.append(...element.childNodes);
    enliven(view, host);
    memory = host.memory;
  }
  return memory;
}
