import{H as a}from"./chunk-63IOOFSL.js";import"./chunk-IJ4F7P6J.js";import"./chunk-B7GBUGHM.js";export{a as ChatfoldPanel};
