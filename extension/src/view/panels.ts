/** The view's script for a saved report that has a Timeline or an IR panel. */
import { wiring } from "./enliven";
import { wireLinking } from "./linking";
import { wire as wireTimeline } from "./timeline";

export * from "./brief";

wiring.set(".kl-timeline", wireTimeline).set(".kl-linked", wireLinking);
