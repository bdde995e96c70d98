import{G as a}from"./chunk-GKNUALNI.js";import"./chunk-SHRLW57F.js";export{a as ChatfoldPanel};
