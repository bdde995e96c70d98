import{F as a}from"./chunk-Y3XQ5XG7.js";import"./chunk-3IDJ4DT4.js";import"./chunk-TGKQQXIW.js";export{a as ChatfoldPanel};
