import{E as a}from"./chunk-KQC6JQV6.js";import"./chunk-HMOSYKL4.js";import"./chunk-JM3NCUSF.js";export{a as ChatfoldPanel};
