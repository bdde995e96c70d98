import{b as a,c as b}from"./chunk-G6SF7GSM.js";import"./chunk-B7GBUGHM.js";export{b as ChatList,a as MAX_TITLE_LENGTH};
