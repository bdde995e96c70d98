import { css } from "lit";

/** Rows are measured by their boxes, so they are spaced by padding and never by margin. */
export const messageStyles = css`
article { position: absolute; width: 100%; padding: 8px 16px 2px; border-radius: var(--_radius); overflow-wrap: anywhere; }
article.current { background: color-mix(in srgb, var(--_accent) 5%, transparent); }
.day { align-self: stretch; padding: 8px 0 16px; color: var(--_muted); font-size: 12px; font-weight: 500; text-align: center; }
.absent { margin: 0; color: var(--_muted); font-style: italic; }
time { flex: none; color: var(--_muted); font-size: 12px; font-variant-numeric: tabular-nums; }

.meta { display: flex; flex-wrap: wrap; align-items: center; gap: 2px; margin-top: 2px; color: var(--_muted); font-size: 12px; }
.meta > :is(time, span:not(.copy, .attempts)) { margin-inline-end: 6px; }
.meta > .icon-button .icon { width: 14px; height: 14px; }
.attempts { display: inline-flex; align-items: center; font-size: 13px; font-weight: 500; font-variant-numeric: tabular-nums; }
.aside { padding-bottom: 6px; }
.aside .meta { position: absolute; inset: auto 16px -20px auto; z-index: 1; padding-inline-start: 8px; border-radius: 8px; background: var(--_background); }
.aside:not(:hover, :focus-within) .meta { opacity: 0; pointer-events: none; }

.user { display: flex; flex-direction: column; align-items: end; padding-top: 16px; }
.bubble { max-width: 85%; padding: 9px 16px; border-radius: calc(var(--_radius) * 1.5); background: var(--_bubble); }
.chips { display: flex; flex-wrap: wrap; gap: 6px; max-width: 100%; margin: 6px 0; padding: 0; }
.user .chips { justify-content: end; margin-top: 0; }
.chip {
  display: flex; align-items: center; gap: 5px; max-width: 100%; padding: 2px 9px; border: 1px solid var(--_border);
  border-radius: calc(var(--_radius) * 0.66); color: var(--_muted); font-size: 12px;
}
.chip .icon { width: 13px; height: 13px; }
.chip span, .tool-summary, .tool-name { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }

.tool { padding-block: 0; }
summary {
  display: flex; align-items: center; gap: 8px; min-height: 32px; margin: 0 -8px; padding: 0 8px;
  border-radius: 8px; color: var(--_muted); font-size: 0.93em; cursor: pointer;
}
summary::-webkit-details-marker { display: none; }
summary:hover, [open] > summary { color: var(--_text); }
summary:hover { background: var(--_hover); }
.failed > .icon { color: var(--_danger); }
summary time, .card-title time { margin-inline-start: auto; }
summary:not(:hover, :focus-visible) time { opacity: 0; }
.tool-name { flex: none; max-width: 35%; color: var(--_muted); font: 12px / 20px var(--_mono); }
summary .tool-name { padding: 0 6px; border-radius: 5px; background: var(--_surface); }
.chevron { display: flex; transition: rotate 0.15s; }
.chevron .icon { width: 14px; height: 14px; }
[open] .chevron { rotate: 90deg; }
details[open] { padding-bottom: 8px; }
.tool-body { margin-top: 4px; border: 1px solid var(--_border); border-radius: var(--_radius); background: var(--_surface); }
.tool-body:not(:has(*)) { display: none; }
.tool-section + .tool-section { border-top: 1px solid var(--_border); }
.tool-section pre { max-height: 280px; padding-top: 0; white-space: pre-wrap; }
.tool-section > .text-button { margin: 0 14px 8px; }
dl { display: grid; grid-template-columns: fit-content(35%) minmax(0, 1fr); gap: 2px 16px; margin: 0; padding: 0 14px 12px; }
dt { color: var(--_muted); font: 13px / 1.6 var(--_mono); }
dd { margin: 0; }
.tool-section dd pre { padding: 0; }

.request { padding-bottom: 8px; }
.card { padding: 12px 14px; border: 1px solid var(--_border); border-radius: var(--_radius); }
.card.waiting { border-color: color-mix(in srgb, var(--_warning) 55%, var(--_border)); }
.card-title { display: flex; align-items: center; gap: 8px; margin-bottom: 6px; font-size: 0.93em; }
.card-title strong { flex: none; font-weight: 600; }
.card .tool-body { margin-top: 10px; }
.paired { padding-bottom: 0; }
.paired .card { border-end-start-radius: 0; border-end-end-radius: 0; }
.result { padding-bottom: 8px; }
.result details { padding: 4px 14px; border: 1px solid var(--_border); border-top: 0; border-radius: 0 0 var(--_radius) var(--_radius); }
.result details[open] { padding-bottom: 14px; }

.ending { display: flex; align-items: center; gap: 10px; margin: 8px 0; color: var(--_muted); font-size: 0.93em; }
.ending::before, .ending::after { content: ""; flex: 1; border-top: 1px solid var(--_border); }
.ending > div { min-width: 0; }
.ending:not(.failed) > .icon { color: var(--_success); }

@container (width < 480px) {
  article { padding-inline: 12px; }
  .bubble { max-width: 92%; }
  .tool-name, summary time, .card-title time { display: none; }
}
`;
