import{F as a}from"./chunk-XIZPFJSR.js";import"./chunk-3IDJ4DT4.js";import"./chunk-B7GBUGHM.js";export{a as ChatfoldPanel};
