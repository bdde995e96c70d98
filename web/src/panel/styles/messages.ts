import { css } from "lit";

/** Rows are measured by their boxes, so they are spaced by padding and never by margin. */
export const messageStyles = css`
article { position: absolute; width: 100%; padding: 8px 16px 2px; border-radius: var(--_radius); overflow-wrap: anywhere; }
article.current { background: color-mix(in srgb, var(--_accent) 5%, transparent); }
.day { align-self: stretch; padding: 8px 0 16px; color: var(--_muted); font-size: 12px; font-weight: 500; text-align: center; }
.absent { margin: 0; color: var(--_muted); font-style: italic; }
time { flex: none; color: var(--_muted); font-size: 12px; font-variant-numeric: tabular-nums; }

.meta, .day, .code-bar, .show-all, time { -webkit-user-select: none; user-select: none; }
.piece + .piece { margin-top: 8px; }
.piece:has(> details) + .piece:has(> details) { margin-top: 0; }
.speaker { color: var(--_muted); font-size: 12px; font-weight: 600; }
.refusal > .badge { display: inline-block; margin-bottom: 4px; }
.reasoning { margin: 4px 0 0 7px; padding-inline-start: 16px; border-inline-start: 2px solid var(--_border); color: var(--_muted); font-size: 0.93em; }
.unknown { display: flex; align-items: center; gap: 8px; font-size: 0.93em; }

.meta { display: flex; flex-wrap: wrap; align-items: center; gap: 2px; min-height: 28px; margin-top: 2px; color: var(--_muted); font-size: 12px; }
.meta > :is(time, span:not(.copy, .attempts)) { margin-inline-end: 6px; }
.meta > .icon-button .icon { width: 14px; height: 14px; }
.attempts { display: inline-flex; align-items: center; font-size: 13px; font-weight: 500; font-variant-numeric: tabular-nums; }
.aside { padding-bottom: 6px; }
.wordless.aside, .aside.draft:not(:has(.prose)) { padding-block: 0; }
.meta > [aria-pressed="true"] .icon { color: var(--_accent); fill: color-mix(in srgb, currentColor 30%, transparent); }
.comment { margin: 2px 0 0; padding-inline-start: 10px; border-inline-start: 2px solid var(--_border); color: var(--_muted); font-size: 13px; white-space: pre-wrap; overflow-wrap: anywhere; }
.aside .meta { position: absolute; inset: auto 16px -20px auto; z-index: 1; padding-inline-start: 8px; border-radius: 8px; background: var(--_background); }
.aside:is(:not(:hover), :has(details:hover)) .meta:not(:focus-within) { opacity: 0; pointer-events: none; }

.user { display: flex; flex-direction: column; align-items: end; padding-top: 16px; }
.bubble { max-width: 85%; padding: 9px 16px; border-radius: calc(var(--_radius) * 1.5); background: var(--_bubble); }
.editor {
  display: flex; flex-wrap: wrap; justify-content: end; gap: 8px; width: 100%; margin-bottom: 8px; padding: 10px 12px 10px 16px;
  border: 1px solid transparent; border-radius: calc(var(--_radius) * 1.5); background: var(--_bubble);
}
.editor:has(textarea:focus) { border-color: var(--_accent); }
.editor textarea { width: 100%; min-height: 2lh; max-height: 40vh; outline: 0; resize: none; field-sizing: content; }
.editor button { padding: 4px 14px; border-radius: 99px; outline-offset: 2px; background: var(--_background); font-size: 0.93em; font-weight: 500; }
.editor button:last-child { background: var(--_accent); color: var(--_background); }
.editor [aria-disabled="true"] { opacity: 0.5; cursor: default; }

.chips { list-style: none; display: flex; flex-wrap: wrap; gap: 6px; max-width: 100%; margin: 6px 0; padding: 0; }
.user .chips { justify-content: end; margin-top: 0; }
.chip {
  display: flex; align-items: center; gap: 5px; max-width: 100%; padding: 2px 9px; border: 1px solid var(--_border);
  border-radius: calc(var(--_radius) * 0.66); color: var(--_muted); font-size: 12px;
}
.chip .icon { width: 13px; height: 13px; }
.chip:is(a, button):hover { background: var(--_hover); color: var(--_text); }
.attached { display: inline-block; max-width: 100%; margin: 4px 6px 4px 0; vertical-align: bottom; }
.attachment { display: inline-flex; flex-wrap: wrap; padding: 5px 10px; background: var(--_background); color: var(--_text); font-size: 13px; text-decoration: none; vertical-align: bottom; }
.attachment > [data-passage] { flex: 1 1 0; min-width: 0; text-align: start; }
.attachment small { color: var(--_tone, var(--_muted)); font-size: 12px; }
.attachment small.danger { width: 100%; }
.pictured { width: 200px; padding-top: 0; overflow: hidden; }
.thumbnail { flex: none; width: calc(100% + 20px); height: 140px; margin: 0 -10px; background: var(--_surface); }
.thumbnail img { width: 100%; height: 100%; object-fit: scale-down; }
.tool-section > :is(.attachment, .unknown) { max-width: calc(100% - 28px); margin: 0 0 12px 14px; }
.viewer { max-width: 94vw; max-height: 94vh; padding: 0; border: 1px solid var(--_border); border-radius: var(--_radius); background: var(--_background); color: inherit; }
.viewer::backdrop { background: #000a; }
.viewer .code-bar { padding-bottom: 3px; }
.viewer .code-bar span { flex: 1; }
.viewer img { display: block; max-width: 100%; max-height: calc(94vh - 48px); margin: auto; }
.chip span, .tool-summary, .tool-name { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }

.tool { padding-block: 0; }
summary {
  display: flex; align-items: center; gap: 8px; min-height: 32px; margin: 0 -8px; padding: 0 8px;
  border-radius: 8px; color: var(--_muted); font-size: 0.93em; cursor: pointer;
}
summary::-webkit-details-marker { display: none; }
summary:hover, [open] > summary { color: var(--_text); }
summary:hover { background: var(--_hover); }
.tool-icon { display: flex; }
.tool-icon.failed { color: var(--_danger); }
.tool-icon.running { color: var(--_accent); animation: spin 1.2s linear infinite; }
.summary-title { flex: none; }
.newest { direction: rtl; }
.custom { padding-block: 6px; }
summary time, .card-title time { margin-inline-start: auto; }
summary:not(:hover, :focus-visible) time { opacity: 0; }
.tool-name { flex: none; max-width: 45%; color: var(--_muted); font: 12px / 20px var(--_mono); }
summary .tool-name { padding: 0 6px; border-radius: 5px; background: var(--_surface); }
.chevron { display: flex; transition: rotate 0.15s; }
.chevron .icon { width: 14px; height: 14px; }
[open] .chevron { rotate: 90deg; }
details[open] { padding-bottom: 8px; }
.tool-body { margin-top: 4px; border: 1px solid var(--_border); border-radius: var(--_radius); background: var(--_surface); }
.tool-body:not(:has(*)) { display: none; }
.tool-section > [data-passage] + [data-passage] { margin-top: -2px; padding-top: 10px; border-top: 1px dashed var(--_border); }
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
.card-title .tool-name { max-width: 100%; }
.card-title { display: flex; flex-wrap: wrap; align-items: center; gap: 2px 8px; margin-bottom: 6px; font-size: 0.93em; }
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
.ending > .icon { color: var(--_tone); }

@container (width < 480px) {
  article { padding-inline: 12px; }
  .bubble { max-width: 92%; }
  summary time, .card-title time { display: none; }
  summary .tool-name { flex: 0 1 auto; max-width: none; }
  .tool-summary { flex: 1 1 0; max-width: max-content; }
}
@media (pointer: coarse) { .meta { min-height: 36px; } .editor textarea { font-size: 16px; } }
`;
