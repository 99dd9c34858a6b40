/** The view's script for a saved report that has a Timeline or an IR panel, or is on Colab. */
import { wiring } from "./enliven";
import { wireLinking } from "./linking";
import { wire as wireTimeline } from "./timeline";

export * from "./brief";
export { inColab } from "./colab";

wiring.set(".kl-timeline", wireTimeline).set(".kl-linked", wireLinking);
