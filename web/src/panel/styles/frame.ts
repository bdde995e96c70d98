import { css } from "lit";

/** Everything around the messages. */
export const frameStyles = css`
.bar, .search, .notice { display: flex; flex: none; align-items: center; gap: 8px; border-bottom: 1px solid var(--_border); }
.bar { min-height: 52px; padding: 0 12px 0 16px; }
.status {
  display: flex; flex: none; align-items: center; gap: 7px; margin-inline: 4px auto;
  color: var(--_muted); font-size: 13px;
}
.dot { width: 7px; height: 7px; border-radius: 50%; background: var(--_tone, var(--_muted)); }
.dot.working { animation: pulse 1.4s infinite; }

.search { gap: 4px; padding: 6px 12px 6px 16px; color: var(--_muted); }
.search input { flex: 1; min-width: 0; padding: 4px; outline: 0; color: var(--_text); }
.search input::-webkit-search-cancel-button { display: none; }
.search:has(input:focus) { border-color: var(--_accent); }
.search output { padding: 0 6px; font-size: 13px; font-variant-numeric: tabular-nums; }

.notice { justify-content: center; padding: 6px 16px; background: var(--_surface); color: var(--_tone, var(--_muted)); font-size: 13px; }
.notice .text-button { flex: none; font-size: inherit; }

.body { position: relative; flex: 1 1 540px; min-height: 0; }
.scroller { position: absolute; inset: 0; overflow: hidden auto; overflow-anchor: none; overscroll-behavior: contain; scrollbar-gutter: stable both-edges; }
.body:has(~ .composer)::after {
  content: ""; position: absolute; inset: auto 12px 0; height: 12px; pointer-events: none;
  background: linear-gradient(transparent, var(--_background));
}
.empty .scroller { visibility: hidden; }
.feed { position: relative; max-width: var(--_width); margin: 0 auto; }
.cover { position: absolute; inset: 0; display: grid; place-items: center; padding: 24px; }
.placeholder { display: grid; justify-items: center; gap: 4px; color: var(--_muted); text-align: center; overflow-wrap: anywhere; }
.placeholder .icon { width: 28px; height: 28px; margin-bottom: 8px; stroke-width: 1.5; }
.placeholder strong { color: var(--_text); font-weight: 600; }
.spinner {
  width: 22px; height: 22px; border: 2px solid var(--_border); border-top-color: var(--_muted); border-radius: 50%;
  animation: spin 0.8s linear infinite, appear 0.6s step-end;
}

.activity { position: absolute; bottom: 20px; left: max(28px, 50% - var(--_width) / 2 + 18px); display: flex; gap: 4px; }
.activity i { width: 6px; height: 6px; border-radius: 50%; background: var(--_muted); animation: pulse 1.2s infinite; }
.activity i:nth-child(2) { animation-delay: 0.2s; }
.activity i:nth-child(3) { animation-delay: 0.4s; }
.jump {
  position: absolute; bottom: 12px; left: 50%; translate: -50%; display: flex; align-items: center; gap: 6px;
  height: 36px; padding: 0 9px; border: 1px solid var(--_border); border-radius: 99px;
  background: var(--_background); box-shadow: var(--_shadow); font-size: 13px; font-weight: 500;
}
.jump:not([aria-label]) { padding-inline-end: 14px; color: var(--_accent); }
.jump:hover { background: var(--_surface); }

.announcer { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }

/* Safari on a phone zooms in on a field with smaller text. */
@media (pointer: coarse) { .search input { font-size: 16px; } }
@keyframes pulse { 50% { opacity: 0.3; } }
@keyframes spin { to { rotate: 1turn; } }
@keyframes appear { from { opacity: 0; } }
`;
