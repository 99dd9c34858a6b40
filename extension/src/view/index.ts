/** The view's script, which view/script.py sends with every view and a page runs once. */
export { extend } from "./enliven";
export { live } from "./live";
export { start } from "./mount";
export { saved } from "./saved";
