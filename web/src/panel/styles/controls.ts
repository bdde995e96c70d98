import { css } from "lit";

/** The composer, and the notices above it. */
export const controlStyles = css`
.dock, .composer { flex: none; width: min(100% - 24px, var(--_width) - 16px); margin-inline: auto; }
.cards { max-height: 55%; margin-bottom: 8px; overflow: hidden auto; overscroll-behavior: contain; }

.note {
  display: flex; align-items: center; gap: 8px; margin-bottom: 8px; padding: 6px 12px; border-radius: var(--_radius);
  background: var(--_surface); font-size: 13px;
}
.note .icon { color: var(--_tone, var(--_muted)); }
.note span { flex: 1; min-width: 0; padding-block: 2px; overflow-wrap: anywhere; }
.choice {
  flex: none; min-height: 32px; padding: 0 14px; border: 1px solid var(--_border); border-radius: 99px;
  background: var(--_background); font-size: 13px; font-weight: 500; outline-offset: 2px;
}
.choice:hover { background: var(--_hover); }
.choice.primary { border-color: transparent; background: var(--_accent); color: var(--_background); }
.dock button[aria-disabled="true"] { opacity: 0.5; cursor: default; }

.composer {
  display: flex; flex-wrap: wrap; align-items: end; gap: 6px; margin-bottom: 12px;
  padding: 8px; border: 1px solid var(--_border); border-radius: calc(var(--_radius) * 2);
  background: color-mix(in srgb, var(--_surface) 40%, var(--_background)); box-shadow: var(--_shadow);
}
.composer:has(textarea:focus) { border-color: color-mix(in srgb, var(--_accent) 60%, var(--_border)); }
.composer textarea { flex: 1 1 0; min-width: 0; max-height: min(220px, 30vh); padding: 5px 10px; outline: 0; resize: none; field-sizing: content; }
.round { display: grid; flex: none; place-items: center; width: 34px; height: 34px; border-radius: 50%; outline-offset: 2px; transition: background 0.15s; }
.round .icon { width: 18px; height: 18px; }
.attach { color: var(--_muted); }
.attach:hover { background: var(--_hover); }
.send { background: var(--_accent); color: var(--_background); }
.send .icon { stroke-width: 2.2; }
.composer[aria-busy="true"] .send { animation: pulse 1.2s infinite; }
.composer:has(:placeholder-shown):not(:has(.files)) {
  & .send { background: var(--_hover); color: var(--_muted); cursor: default; }
  & .send:has(+ .stop) { display: none; }
}
.stop { background: var(--_text); color: var(--_background); }
.stop .icon { width: 13px; height: 13px; fill: currentColor; }
.files { display: flex; flex-wrap: wrap; gap: 6px; width: 100%; margin: 0; padding: 0; list-style: none; }
.files li { display: flex; align-items: center; max-width: 100%; padding-inline: 12px 2px; border-radius: 99px; background: var(--_bubble); font-size: 13px; }
.files span { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.files .icon-button { border-radius: 50%; }

/* Safari on a phone zooms in on a field with smaller text. */
@media (pointer: coarse) {
  .composer textarea { font-size: 16px; }
  .choice { min-height: 40px; }
}
`;
