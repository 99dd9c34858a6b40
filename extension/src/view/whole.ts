/** The view's script, for a live view and for a saved one with a Timeline or an IR panel. */
import { wiring } from "./enliven";
import { wireExplorer } from "./explorer";
import { wireLinking } from "./linking";
import { wire as wireTimeline } from "./timeline";

export * from "./brief";
export { inColab } from "./colab";
export { live } from "./live";

wiring.set("[data-explorer]", wireExplorer).set(".kl-timeline", wireTimeline).set(".kl-linked", wireLinking);
