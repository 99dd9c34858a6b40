/** As much of the view's script as a saved first screen needs. view/script.py sends it, or more. */
export { start } from "./mount";
export { saved } from "./saved";
