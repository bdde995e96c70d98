import{o as a}from"./chunk-WXVRQSR7.js";import"./chunk-OGSKF7F7.js";import"./chunk-XYVR7R6R.js";import"./chunk-OOJM4CTU.js";export{a as ChatfoldPanel};
