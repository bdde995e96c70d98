import{F as a}from"./chunk-Q3SOHZUC.js";import"./chunk-SHRLW57F.js";export{a as ChatfoldPanel};
