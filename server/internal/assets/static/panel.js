import{I as a}from"./chunk-22P4W3VT.js";import"./chunk-NPKYAHPA.js";import"./chunk-B7GBUGHM.js";export{a as ChatfoldPanel};
