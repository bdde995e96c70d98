import{a,b}from"./chunk-OGSKF7F7.js";import"./chunk-XYVR7R6R.js";import"./chunk-OOJM4CTU.js";export{b as Chat,a as forget};
