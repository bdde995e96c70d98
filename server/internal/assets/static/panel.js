import{G as a}from"./chunk-73UGSXYC.js";import"./chunk-LOAI7M4N.js";export{a as ChatfoldPanel};
