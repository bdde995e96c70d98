import{G as a}from"./chunk-Q67QTV6L.js";import"./chunk-H7QG72XN.js";export{a as ChatfoldPanel};
