import{G as a}from"./chunk-HETEEZ7A.js";import"./chunk-SHRLW57F.js";export{a as ChatfoldPanel};
