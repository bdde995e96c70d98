import { css } from "lit";

/** The public --chatfold-* properties, their defaults, and the controls that every part shares. */
export const themeStyles = css`
:host {
  --_background: var(--chatfold-background, light-dark(#fff, #1a1a1d));
  --_text: var(--chatfold-text, light-dark(#1b1b1f, #ececef));
  --_muted: var(--chatfold-muted, light-dark(#64646f, #a2a2ad));
  --_surface: var(--chatfold-surface, light-dark(#f7f7f8, #222226));
  --_border: var(--chatfold-border, light-dark(#e5e5e9, #34343a));
  --_accent: var(--chatfold-accent, light-dark(#4f46e5, #a5a8ff));
  --_bubble: var(--chatfold-bubble, light-dark(#f0f0f4, #2e2e34));
  --_radius: var(--chatfold-radius, 12px);
  --_mono: var(--chatfold-code-font, ui-monospace, "SF Mono", Menlo, Consolas, "Liberation Mono", monospace);
  --_width: var(--chatfold-content-width, 760px);
  --_success: light-dark(#15703a, #6fd598);
  --_warning: light-dark(#8f5200, #f2bd62);
  --_danger: light-dark(#b8232c, #ff9492);
  --_hover: color-mix(in srgb, var(--_text) 7%, transparent);
  --_shadow: 0 1px 2px #0000000a, 0 4px 16px #0000000f;

  display: flex;
  flex-direction: column;
  box-sizing: border-box;
  width: 100%;
  height: 100%;
  container-type: inline-size;
  overflow: clip;
  color-scheme: light dark;
  background: var(--_background);
  color: var(--_text);
  font: var(--chatfold-font-size, 15px) / 1.6 var(--chatfold-font, Inter, system-ui, sans-serif);
  text-align: start;
}
:host([hidden]) { display: none; }
* { box-sizing: border-box; scrollbar-width: thin; scrollbar-color: var(--_border) transparent; }
:focus-visible { outline: 2px solid var(--_accent); outline-offset: -2px; }
::highlight(chatfold-match) { background: #fde047; color: #1b1b1f; }
::highlight(chatfold-current-match) { background: #fb923c; color: #1b1b1f; }

button, input, textarea { padding: 0; border: 0; background: none; color: inherit; font: inherit; }
button { cursor: pointer; }
::placeholder { color: var(--_muted); }
.icon { flex: none; width: 16px; height: 16px; stroke-width: 1.8; }
.icon-button {
  display: inline-grid; flex: none; place-items: center; width: 28px; height: 28px;
  border-radius: 7px; color: var(--_muted);
}
.icon-button:hover { background: var(--_hover); color: var(--_text); }
.icon-button[aria-disabled="true"] { background: none; color: var(--_muted); opacity: 0.35; cursor: default; }
.text-button { padding: 2px 0; color: var(--_accent); font-size: 0.87em; font-weight: 500; }
.text-button:hover { text-decoration: underline; }
.copy { display: inline-flex; align-items: center; }
.copy .icon { width: 14px; height: 14px; }
.copy .icon:last-of-type, .copy .copied .icon:first-of-type { display: none; }
.copy .copied .icon:last-of-type { display: block; color: var(--_success); }

.success { --_tone: var(--_success); }
.warning { --_tone: var(--_warning); }
.danger { --_tone: var(--_danger); }
.working { --_tone: var(--_accent); }
.badge {
  flex: none; padding: 0 8px; border-radius: 99px; font-size: 12px; font-weight: 500; line-height: 20px;
  background: color-mix(in srgb, currentColor 10%, transparent); color: var(--_tone, var(--_muted));
}

@media (pointer: coarse) { .icon-button { width: 36px; height: 36px; } }
@media (prefers-reduced-motion: reduce) { * { animation-iteration-count: 1 !important; transition: none !important; } }
`;
