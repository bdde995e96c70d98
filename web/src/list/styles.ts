import { css } from "lit";

export const listStyles = css`
:host { font-size: var(--chatfold-list-font-size, 14px); line-height: 1.5; }
nav { display: flex; flex: 1 1 auto; flex-direction: column; min-height: 0; }
.bar { display: flex; flex: none; align-items: center; gap: 6px; padding: 8px; }
.search { position: relative; flex: 1; min-width: 0; }
.search .icon { position: absolute; inset-block: 0; inset-inline-start: 10px; margin: auto; color: var(--_muted); pointer-events: none; }
.field { width: 100%; height: 36px; padding: 0 10px; border: 1px solid var(--_border); border-radius: 10px; }
.search .field { padding-inline-start: 32px; }
.bar .icon-button { width: 36px; height: 36px; border: 1px solid var(--_border); border-radius: 10px; }
.bar [aria-pressed="true"] { border-color: var(--_accent); background: var(--_hover); color: var(--_accent); }

/* The basis is the list's height in a parent that has none, where it would else load every page. */
.scroller { flex: 1 1 600px; min-height: 0; padding: 0 8px 8px; overflow-y: auto; overscroll-behavior: contain; contain: size; }
ul { margin: 0; padding: 0; list-style: none; }
li {
  position: relative; display: flex; align-items: center; margin-bottom: 2px; border-radius: 10px;
  content-visibility: auto; contain-intrinsic-size: auto 58px;
}
li:hover, li:has([aria-current], .question) { background: var(--_hover); }
.row {
  display: grid; flex: 1; grid-template-columns: minmax(0, 1fr) auto auto; align-items: center; gap: 1px 6px;
  min-width: 0; padding: 8px 10px; border-radius: inherit; color: inherit; text-align: start; text-decoration: none;
}
.title, .preview { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; text-align: match-parent; text-align: -webkit-match-parent; }
.title { font-weight: 500; }
.preview { grid-column: 1 / -1; color: var(--_muted); font-size: 0.93em; }
.marks, .marks > * { display: flex; align-items: center; gap: 4px; color: var(--_muted); }
.marks .icon { width: 13px; height: 13px; }
time { grid-column: 3; color: var(--_muted); font-size: 0.86em; }

/* The three differ in shape too, for those who cannot tell their colours apart. */
.activity { width: 9px; height: 9px; border-radius: 50%; background: var(--_tone); forced-color-adjust: none; }
.activity.working { border: 2px solid var(--_tone); border-top-color: transparent; background: none; width: 11px; height: 11px; animation: turn 1s linear infinite; }
.activity.danger { width: 8px; height: 8px; border-radius: 1px; rotate: 45deg; }
@keyframes turn { to { rotate: 1turn; } }

/* They keep to the second line, so that a click in the middle of a row opens its chat. */
.tools { position: absolute; inset-inline-end: 4px; bottom: 2px; display: flex; opacity: 0; }
.tools .icon-button { width: 24px; height: 24px; }
.tools .icon { width: 14px; height: 14px; }
li:is(:hover, :focus-within) .tools { opacity: 1; }
li:is(:hover, :focus-within):has(.tools) .preview { margin-inline-end: calc(var(--_tools, 2) * 24px - 2px); }
li:has(.command) { --_tools: 5; }

.question { display: grid; flex: 1; grid-template-columns: minmax(0, 1fr); gap: 8px; min-width: 0; margin: 0; padding: 8px 10px; overflow-wrap: anywhere; }
.question .field { background: var(--_background); }
.answers { display: flex; flex-wrap: wrap; justify-content: end; gap: 6px; }
.answers button { min-height: 30px; padding: 0 12px; border-radius: 8px; font-weight: 500; }
.answers .primary { outline-offset: 2px; background: var(--_tone, var(--_accent)); color: light-dark(#fff, #1a1a1d); }
.more { width: 100%; padding: 8px 10px; border-radius: 10px; color: var(--_muted); text-align: start; }
.more:hover { background: var(--_hover); }
.note, .problem { flex: none; margin: 0; color: var(--_muted); font-size: 0.93em; overflow-wrap: anywhere; }
:is(.note, .problem):not(:empty) { padding: 4px 18px 8px; }
.problem { color: var(--_danger); }

@media (hover: none) {
  .row { padding-block: 10px; }
  .tools { bottom: 0; opacity: 1; }
  .tools .icon-button { width: 36px; height: 34px; }
  /* Five would leave little of a row to tap, so only the open chat has them all. */
  li:not(:has([aria-current])) { --_tools: 2; }
  li:not(:has([aria-current])) .command { display: none; }
  ul li:has(.tools) .row .preview { margin-inline-end: calc(var(--_tools, 2) * 36px - 4px); }
}
/* A phone zooms in on a field with smaller text. */
@media (pointer: coarse) { .field { font-size: 16px; } .answers button { min-height: 36px; } }
`;
