import { css } from "lit";

/** Markdown and code. */
export const proseStyles = css`
.typed { white-space: pre-wrap; unicode-bidi: plaintext; }
.prose :is(p, ul, ol, blockquote, table), .code-block { margin: 0.75em 0; }
.prose :is(h3, h4, h5, h6) { margin: 1.2em 0 0.4em; font-size: 1em; font-weight: 600; line-height: 1.3; }
.prose h3 { font-size: 1.35em; }
.prose h4 { font-size: 1.17em; }
.prose.prose > :first-child, .prose blockquote > :first-child { margin-top: 0; }
.prose.prose > :last-child, .prose blockquote > :last-child { margin-bottom: 0; }
.prose :is(ul, ol) { padding-inline-start: 1.5em; }
.prose li, .prose li > :is(p, ul, ol) { margin: 0.25em 0; }
.prose li li li li li :is(ul, ol) { padding-inline-start: 0.75em; }
.prose li[dir] { margin-inline-start: 1.5em; }
ul > .task { list-style: none; }
ul > .task input { width: 1em; margin-inline: -1.4em 0.4em; }
.prose ::marker { color: var(--_muted); }
.prose strong { font-weight: 600; }
.prose a { color: var(--_accent); text-underline-offset: 2px; }
.prose .image { padding: 1px 8px; border: 1px dashed var(--_muted); border-radius: 6px; font-size: 0.87em; }
.prose .source {
  display: inline-block; max-width: min(100%, 16em); margin-inline-start: 6px; padding: 0 8px; overflow: hidden; border-radius: 99px;
  background: var(--_hover); font-size: 12px; text-decoration: none; text-overflow: ellipsis; white-space: nowrap; vertical-align: middle;
}
/* Temml numbers equations from the page's body, which a shadow root does not reach. */
.prose { counter-reset: tmlEqnNo; }
.formula { direction: ltr; unicode-bidi: isolate; }
.formula:not(:has(math)) { font: 0.88em var(--_mono); white-space: pre-wrap; }
.formula > :has(+ .tex) { display: none; }
.tex { white-space: pre-wrap; }
.formula math { font-size: 1.08em; }
.formula.displayed { display: block; margin: 0.5em 0; padding: 4px 0; overflow: auto hidden; }
.prose blockquote { padding-inline-start: 14px; border-inline-start: 3px solid var(--_border); color: var(--_muted); }
.prose hr { margin: 1.25em 0; border: 0; border-top: 1px solid var(--_border); }
.prose table { display: block; overflow-x: auto; border-collapse: collapse; font-size: 0.93em; font-variant-numeric: tabular-nums; overflow-wrap: break-word; }
.prose :is(th, td) { box-sizing: content-box; max-width: min(40ch, 55cqw); padding: 6px 14px; border-bottom: 1px solid var(--_border); text-align: start; vertical-align: top; }
.prose :is(th, td):first-child { padding-inline-start: 0; }
.prose th { font-weight: 600; }
:not(pre) > code { padding: 0.12em 0.35em; border-radius: 5px; background: var(--_hover); font: 0.88em var(--_mono); direction: ltr; unicode-bidi: isolate; }

.code-block { border: 1px solid var(--_border); border-radius: var(--_radius); background: var(--_surface); white-space: normal; }
.code-bar { display: flex; align-items: center; justify-content: space-between; padding: 3px 5px 0 14px; color: var(--_muted); font-size: 12px; }
.code-bar .copy { flex-direction: row-reverse; }
pre { margin: 0; padding: 2px 14px 12px; overflow: auto; font: 13px / 1.6 var(--_mono); tab-size: 4; direction: ltr; }
pre code { font: inherit; }

.hljs-comment, .hljs-quote, .hljs-meta { color: var(--_muted); }
.hljs-keyword, .hljs-doctag, .hljs-selector-tag, .hljs-name, .ansi-magenta { color: light-dark(#8b2bc4, #d3a6ff); }
.hljs-string, .hljs-regexp, .hljs-addition, .ansi-green { color: var(--_success); }
.hljs-number, .hljs-literal, .hljs-symbol, .hljs-variable { color: light-dark(#a34608, #ffb37a); }
.hljs-title, .hljs-section, .hljs-attr, .hljs-attribute, .hljs-selector-class, .ansi-blue { color: light-dark(#1d55c9, #8cbcff); }
.hljs-type, .hljs-built_in, .ansi-cyan { color: light-dark(#0b6b75, #6fd3dd); }
.hljs-deletion, .ansi-red { color: var(--_danger); }
.ansi-yellow { color: var(--_warning); }
.ansi-bold { font-weight: 600; }
`;
