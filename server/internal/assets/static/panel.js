import{D as a}from"./chunk-XFDN7E2H.js";import"./chunk-ZW7O2QWP.js";import"./chunk-3ASTP65G.js";export{a as ChatfoldPanel};
