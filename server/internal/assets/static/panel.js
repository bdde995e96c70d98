import{F as a}from"./chunk-2772YICK.js";import"./chunk-3IDJ4DT4.js";import"./chunk-Z7OZMMTY.js";export{a as ChatfoldPanel};
