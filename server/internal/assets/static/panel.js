/*! See licenses.txt */
import{I as a}from"./chunk-E3DWGFZF.js";import"./chunk-IIT5AUS5.js";import"./chunk-OYTCOS2B.js";export{a as ChatfoldPanel};
