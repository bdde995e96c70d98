import{b as a,c as b}from"./chunk-5IGSZTKG.js";import"./chunk-TGKQQXIW.js";export{b as ChatList,a as MAX_TITLE_LENGTH};
