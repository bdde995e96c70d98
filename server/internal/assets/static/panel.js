import{I as a}from"./chunk-55HFAYVL.js";import"./chunk-NPKYAHPA.js";import"./chunk-B7GBUGHM.js";export{a as ChatfoldPanel};
