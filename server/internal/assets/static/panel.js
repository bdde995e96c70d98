import{I as a}from"./chunk-YNZRDS3V.js";import"./chunk-VFSNKRLK.js";import"./chunk-CZE6OEKS.js";export{a as ChatfoldPanel};
