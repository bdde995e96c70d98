import{D as a}from"./chunk-HZL43IN4.js";import"./chunk-ZW7O2QWP.js";import"./chunk-JM3NCUSF.js";export{a as ChatfoldPanel};
