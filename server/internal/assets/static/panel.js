import{F as a}from"./chunk-2RPRM7BF.js";import"./chunk-HJRNAXL2.js";import"./chunk-TGKQQXIW.js";export{a as ChatfoldPanel};
