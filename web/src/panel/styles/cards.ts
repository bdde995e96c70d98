import { css } from "lit";

/** The cards of a run that waits. */
export const cardStyles = css`
.ask { display: grid; gap: 8px; padding: 12px 14px 0; border: 1px solid color-mix(in srgb, var(--_warning) 55%, var(--_border)); border-radius: var(--_radius); }
.ask + .ask { margin-top: 8px; }
.ask > * { min-width: 0; }
.ask header { display: flex; flex-wrap: wrap; align-items: center; gap: 2px 8px; font-size: 0.93em; }
.ask header .icon { color: var(--_warning); }
.ask strong { font-weight: 600; }
.ask code, .ask pre, .ask dt, .ask label, .ask .arguments { font: 12.5px / 1.6 var(--_mono); }
.ask code, .ask pre, .ask p, .ask dt { margin: 0; padding: 0; white-space: pre-wrap; overflow-wrap: anywhere; }
.ask code { padding: 0 6px; }
.ask > dl, .ask > pre { margin: 0; padding: 8px 12px; border-radius: 8px; background: var(--_surface); }
.ask dl { display: grid; grid-template-columns: fit-content(35%) minmax(0, 1fr); gap: 2px 12px; }
.ask dt { color: var(--_muted); }
.ask dd { margin: 0; }
/* The buttons stay in sight below arguments of any length. */
.ask form { position: sticky; bottom: 0; display: grid; gap: 8px; margin-top: -4px; padding-block: 8px 12px; background: var(--_background); }
.ask form { container-type: scroll-state; }
/* Says that there is more to read. */
@container scroll-state(stuck: bottom) {
  .ask form::before {
    content: ""; position: absolute; inset: -28px -14px auto; height: 28px; pointer-events: none;
    border-bottom: 1px solid var(--_border); background: linear-gradient(transparent, var(--_background));
  }
}
.ask form textarea { max-height: 5lh; }
.ask:not(:has(form)) { padding-bottom: 12px; }
.ask label { display: grid; gap: 2px; color: var(--_muted); }
.ask label textarea { color: var(--_text); }
.cards { scroll-padding-bottom: 64px; }
.ask textarea { width: 100%; min-width: 0; padding: 6px 10px; border: 1px solid var(--_border); border-radius: 8px; resize: none; field-sizing: content; }
.ask > .arguments { min-height: 5lh; }
.problem { color: var(--_danger); font-size: 13px; }
.choices { display: flex; flex-wrap: wrap; align-items: center; gap: 8px; }
.choices .text-button { margin-inline-start: auto; font-size: 13px; }

@media (pointer: coarse) { .ask textarea[class] { font-size: 16px; } }
`;
