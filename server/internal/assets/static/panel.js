import{E as a}from"./chunk-S2JGZGPY.js";import"./chunk-HMOSYKL4.js";import"./chunk-JM3NCUSF.js";export{a as ChatfoldPanel};
