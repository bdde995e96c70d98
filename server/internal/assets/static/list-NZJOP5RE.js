import{b as a,c as b}from"./chunk-FPBEXHNY.js";import"./chunk-JM3NCUSF.js";export{b as ChatList,a as MAX_TITLE_LENGTH};
