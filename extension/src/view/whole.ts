/** The view's script, for a live view and for a saved one with a Debug panel or an origin. */
import { wireDebugger, wireJumps } from "./debug";
import { wiring } from "./enliven";
import { wireElement, wireExplorer } from "./explorer";

export { live } from "./live";
export * from "./panels";

wiring.set("[data-explorer]", wireExplorer).set("[data-element]", wireElement);
wiring.set(".kl-debug", wireDebugger).set("[data-jumps]", wireJumps);
